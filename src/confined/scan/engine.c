#include "confined/scan/engine.h"

#include "lib/base/text.h"

static void set_privileged(struct workload *workload, const struct node *value)
{
    workload_set(workload, RULE_PRIVILEGED, value, node_true(workload->scan, value));
}

static void set_read_only(struct workload *workload, const struct node *value)
{
    workload_set(workload, RULE_WRITABLE_ROOTFS, value, !node_true(workload->scan, value));
}

static void use_api_socket(struct workload *workload, const struct node *value)
{
    if (node_true(workload->scan, value))
        workload_flag(workload, RULE_ENGINE_SOCKET, value, "use_api_socket");
}

static void set_network(struct workload *workload, const struct node *value)
{
    workload_set(workload, RULE_HOST_NETWORK, value, word_among(value->text, "host name=host"));
    workload_set(workload, RULE_OPEN_EGRESS, value, !text_equal(value->text, "none"));
}

static void set_pid(struct workload *workload, const struct node *value)
{
    workload_set(workload, RULE_HOST_PID, value, word_among(value->text, "host"));
}

static void share_namespace(struct workload *workload, const struct node *value)
{
    if (word_among(value->text, "host"))
        workload_flag(workload, RULE_HOST_NAMESPACE, value, value->key);
}

static void set_security_option(struct workload *workload, const struct node *option)
{
    struct scan *scan = workload->scan;
    const char *rest = option->text;
    const char *name = scan_split(scan, &rest, ":=");
    struct node value = node_with_text(option, rest ? rest : "true");
    bool turned_off = word_among(value.text, "unconfined disable type:spc_t");
    if (text_equal(name, "no-new-privileges"))
        workload_set(workload, RULE_PRIVILEGE_ESCALATION, option, !node_true(scan, &value));
    else if (text_equal(name, "seccomp") && turned_off)
        workload_flag(workload, RULE_SECCOMP_UNCONFINED, option, "");
    else if (text_equal(name, "unmask") || turned_off)
        workload_flag(workload, RULE_PROTECTION_DISABLED, option, name);
}

static void add_device(struct workload *workload, const struct node *device)
{
    const struct node *path = node_any(device, "source PathOnHost");
    const char *rest = (path ? path : device)->text;
    workload_flag(workload, RULE_HOST_DEVICE, path ? path : device,
                  scan_split(workload->scan, &rest, ":"));
}

static void add_volume(struct workload *workload, const struct node *volume)
{
    bool writable;
    engine_volume(workload, volume, &writable);
}

/* NAME=VALUE, NAME alone, or a map of them. */
static void set_variables(struct workload *workload, const struct node *entry)
{
    FOR_CHILDREN(member, entry)
        workload_set_variable(workload, member->key, member);
    const char *rest = entry->text;
    const char *name = scan_split(workload->scan, &rest, "=");
    struct node value = node_with_text(entry, rest ? rest : "");
    value.kind = rest ? NODE_TEXT : NODE_EMPTY;
    workload_set_variable(workload, name, &value);
}

enum form {
    FORM_SWITCH, /* as a flag it takes no value */
    FORM_TEXT,
    FORM_STRUCTURE, /* text or a map, in which a variable may stay unresolved */
};

static const struct setting {
    const char *names[3]; /* by enum spelling; a flag may have several */
    void (*apply)(struct workload *workload, const struct node *value);
    enum form form;
    enum rule_id hardens; /* the rule that is broken while the setting is absent */
} settings[] = {
    { { "privileged", "HostConfig.Privileged", "--privileged" },
      set_privileged,
      FORM_SWITCH,
      RULE_NONE },
    { { "read_only", "HostConfig.ReadonlyRootfs", "--read-only" },
      set_read_only,
      FORM_SWITCH,
      RULE_WRITABLE_ROOTFS },
    { { "use_api_socket", NULL, "--use-api-socket" }, use_api_socket, FORM_SWITCH, RULE_NONE },
    { { "network_mode", "HostConfig.NetworkMode", "--network --net" },
      set_network,
      FORM_TEXT,
      RULE_OPEN_EGRESS },
    { { "pid", "HostConfig.PidMode", "--pid" }, set_pid, FORM_TEXT, RULE_NONE },
    { { "ipc", "HostConfig.IpcMode", "--ipc" }, share_namespace, FORM_TEXT, RULE_NONE },
    { { "uts", "HostConfig.UTSMode", "--uts" }, share_namespace, FORM_TEXT, RULE_NONE },
    { { "userns_mode", "HostConfig.UsernsMode", "--userns" },
      share_namespace,
      FORM_TEXT,
      RULE_NONE },
    { { "cgroup", NULL, "--cgroupns" }, share_namespace, FORM_TEXT, RULE_NONE },
    { { "user", "Config.User", "--user -u" }, workload_run_as, FORM_TEXT, RULE_ROOT_USER },
    { { "runtime", "HostConfig.Runtime", "--runtime" },
      workload_use_runtime,
      FORM_TEXT,
      RULE_SHARED_KERNEL },
    { { NULL, "OCIRuntime" }, workload_use_runtime, FORM_TEXT, RULE_SHARED_KERNEL },
    { { "cap_add", "HostConfig.CapAdd", "--cap-add" },
      workload_add_capability,
      FORM_TEXT,
      RULE_NONE },
    { { "cap_drop", "HostConfig.CapDrop", "--cap-drop" },
      workload_drop_capability,
      FORM_TEXT,
      RULE_DEFAULT_CAPABILITIES },
    { { "security_opt", "HostConfig.SecurityOpt", "--security-opt" },
      set_security_option,
      FORM_TEXT,
      RULE_PRIVILEGE_ESCALATION },
    { { "mem_limit", "HostConfig.Memory", "--memory -m" },
      workload_limit_memory,
      FORM_TEXT,
      RULE_NO_MEMORY_LIMIT },
    { { "deploy.resources.limits.memory" },
      workload_limit_memory,
      FORM_TEXT,
      RULE_NO_MEMORY_LIMIT },
    { { "devices", "HostConfig.Devices", "--device" }, add_device, FORM_STRUCTURE, RULE_NONE },
    { { "device_cgroup_rules", "HostConfig.DeviceCgroupRules", "--device-cgroup-rule" },
      add_device,
      FORM_STRUCTURE,
      RULE_NONE },
    { { "environment", "Config.Env", "--env -e" }, set_variables, FORM_STRUCTURE, RULE_NONE },
    { { NULL, "Mounts", "--mount" }, engine_mount, FORM_STRUCTURE, RULE_NONE },
    { { NULL, "HostConfig.Mounts" }, engine_mount, FORM_STRUCTURE, RULE_NONE },
    { { NULL, "HostConfig.Binds", "--volume -v" }, add_volume, FORM_STRUCTURE, RULE_NONE },
};

/* A value with an unresolved variable cannot improve the score. It is also a finding if the setting
 * could expose the host. */
static void apply_unknown(struct workload *workload, const struct setting *setting,
                          const struct node *value)
{
    if (setting->hardens != RULE_NONE)
        workload_set(workload, setting->hardens, value, true);
    if (setting->hardens == RULE_NONE || setting->apply == set_network ||
        setting->apply == set_security_option)
        workload_flag(workload, RULE_UNKNOWN_VALUE, value, value->text);
}

static void apply(struct workload *workload, const struct setting *setting,
                  const struct node *values)
{
    if (values && values->replaces && setting->hardens != RULE_NONE)
        workload_set(workload, setting->hardens, values, true);
    FOR_CHILDREN(value, node_as_list(workload->scan, values)) {
        bool is_structure = setting->form == FORM_STRUCTURE && value->kind == NODE_MAP;
        if (!node_expect(workload->scan, value, is_structure ? NODE_MAP : NODE_TEXT))
            continue;
        struct node trimmed = *value;
        trimmed.text = scan_trim(workload->scan, value->text);
        if (value->unresolved && setting->form != FORM_STRUCTURE)
            apply_unknown(workload, setting, value);
        else
            setting->apply(workload, &trimmed);
    }
}

void engine_apply(struct workload *workload, const struct node *container, enum spelling spelling)
{
    for (size_t i = 0; i < COUNT(settings); i++) {
        const char *name = settings[i].names[spelling];
        if (!name)
            continue;
        /* A member tagged !reset is null, and node_at would treat it as absent. */
        const struct node *value = node_member(container, name);
        apply(workload, &settings[i], value ? value : node_at(container, name));
    }
}

static const struct setting *setting_for_flag(const char *flag)
{
    for (size_t i = 0; i < COUNT(settings); i++)
        if (settings[i].names[AS_FLAG] && word_among(flag, settings[i].names[AS_FLAG]))
            return &settings[i];
    return NULL;
}

void engine_apply_flag(struct workload *workload, const char *flag, const struct node *values)
{
    const struct setting *setting = setting_for_flag(flag);
    if (setting)
        apply(workload, setting, values);
}

/* Splits --name=value, -xvalue and -itx; *VALUE is NULL if the word holds none. */
static const char *split_flag(struct scan *scan, const char *word, const char **value)
{
    *value = word;
    if (text_after(word, "--"))
        return scan_split(scan, value, "= ");
    word += 1 + strspn(word + 1, "ditPq");
    *value = word[0] && word[1] ? word + 1 + strspn(word + 1, "= ") : NULL;
    return scan_format(scan, "-%.1s", word);
}

/* True if WORD is a flag that is not graded, such as --name, and the next word may be its value. */
static bool may_take_value(const char *word)
{
    return word[0] == '-' && !strchr(word, '=') && !setting_for_flag(word) &&
           !word_among(word, "--init --rm --tty --interactive -i -t -it");
}

void engine_apply_arguments(struct workload *workload, const struct node *arguments)
{
    struct scan *scan = workload->scan;
    const char *waiting = NULL; /* a flag whose value is the next word */
    bool after_other_flag = false;
    FOR_CHILDREN(word, arguments) {
        if (!node_expect(scan, word, NODE_TEXT))
            continue;
        const char *flag = waiting, *text = word->text;
        waiting = NULL;
        if (!flag && word->unresolved && text[0] == '$' && !after_other_flag)
            workload_flag(workload, RULE_UNKNOWN_VALUE, word, "runArgs");
        after_other_flag = may_take_value(word->text);
        if (!flag && word->text[0] == '-')
            flag = split_flag(scan, word->text, &text);
        const struct setting *setting = flag ? setting_for_flag(flag) : NULL;
        if (!setting)
            continue;
        struct node value = node_with_text(word, text ? text : "true");
        value.key = flag;
        if (text || setting->form == FORM_SWITCH)
            apply(workload, setting, &value);
        else
            waiting = flag;
    }
}
