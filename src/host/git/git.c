#include "host/git/git.h"

#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "lib/confine/self.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#define GIT_MEMORY_MAX (4096 * MIB)
#define GIT_FILE_MAX (8192 * MIB)

static const char *const programs[] = { "/usr/bin/git", "/usr/local/bin/git", "/bin/git" };
static const char *const system_folders[] = { "/usr", "/lib", "/lib64", "/bin" };
static const char *const user_variables[] = {
    "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM",
};

/* No hook, no fsmonitor and no fetch of a missing object, whatever the settings say. */
static char *const safe_environment[] = {
    "LC_ALL=C",
    "GIT_ALLOW_PROTOCOL=",
    "GIT_NO_LAZY_FETCH=1",
    "GIT_NO_REPLACE_OBJECTS=1",
    "GIT_OPTIONAL_LOCKS=0",
    GIT_NO_HOOKS,
    NULL,
};
static char *const no_config_environment[] = {
    "GIT_CONFIG_NOSYSTEM=1",
    "GIT_CONFIG_GLOBAL=/dev/null",
    "GIT_ATTR_NOSYSTEM=1",
    NULL,
};

static void add_settings(const struct strmap *settings, struct strlist *environment)
{
    strlist_addf(environment, "GIT_CONFIG_COUNT=%zu", settings->keys.count);
    for (size_t i = 0; i < settings->keys.count; i++) {
        strlist_addf(environment, "GIT_CONFIG_KEY_%zu=%s", i, settings->keys.items[i]);
        strlist_addf(environment, "GIT_CONFIG_VALUE_%zu=%s", i, settings->values.items[i]);
    }
}

/* Git's check of a repository's owner reads these. If a name repeats, the first counts. */
static void add_owner_variables(struct strlist *environment)
{
    for (char **variable = environ; *variable; variable++)
        if (text_after(*variable, "SUDO_UID=") || text_after(*variable, "GIT_CONFIG_"))
            strlist_add(environment, *variable);
}

static int build_environment(const struct git *git, struct strlist *environment)
{
    if (git->git_dir)
        strlist_addf(environment, "GIT_DIR=%s", git->git_dir);
    else
        add_owner_variables(environment);
    bool is_shipping = git->trust == GIT_AS_USER_SHIPPING;
    strlist_add_all(environment, git->variables ? git->variables->items : NULL);
    strlist_add_all(environment, is_shipping ? NULL : safe_environment);
    if (git->trust == GIT_CONFINED)
        strlist_add_all(environment, no_config_environment);
    for (size_t i = 0; git->trust != GIT_CONFINED && i < COUNT(user_variables); i++) {
        const char *value = getenv(user_variables[i]);
        if (value)
            strlist_addf(environment, "%s=%s", user_variables[i], value);
    }
    for (char **variable = environ; git->trust == GIT_AS_USER_FILTERING && *variable; variable++)
        if (!text_after(*variable, "GIT_") && !text_after(*variable, "LC_ALL="))
            strlist_add(environment, *variable);
    if (git->settings)
        add_settings(git->settings, environment);
    if (git->objects)
        strlist_addf(environment, "GIT_OBJECT_DIRECTORY=%s", git->objects);
    if (git->work_tree)
        strlist_addf(environment, "GIT_WORK_TREE=%s", git->work_tree);
    AUTO_BUF struct buf alternates = { 0 };
    for (size_t i = 0; i < COUNT(git->alternates) && git->alternates[i]; i++) {
        buf_add_text(&alternates, i ? ":" : "");
        git_quote(&alternates, git->alternates[i]);
    }
    if (alternates.len)
        strlist_addf(environment, "GIT_ALTERNATE_OBJECT_DIRECTORIES=%s", alternates.data);
    if (is_shipping)
        git_add_users_variables(git->work_tree, environment);
    return alternates.failed ?: environment->failed;
}

/* Landlock rules. */
struct rules {
    struct path_rule items[20];
    size_t count;
};

static void allow_paths(struct rules *rules, const char *const *paths, size_t count,
                        unsigned access)
{
    for (size_t i = 0; i < count; i++)
        if (paths[i])
            rules->items[rules->count++] = (struct path_rule){ paths[i], access };
}

/* Git keeps the uid of the repository's owner, who must own the files that git makes. */
static int confine_as_owner(const struct git *git, struct rules *rules, struct error *err)
{
    allow_paths(rules, GIT_ARGUMENTS("/"), 1, ACCESS_READ);
    if (geteuid() == 0 && git->uid != 0)
        return confine_file_reader(git->uid, git->gid, rules->items, rules->count, err);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail(err, -errno, "cannot confine git: %m");
    TRY(landlock_restrict(rules->items, rules->count, err));
    return filter_load(&filter_files, err);
}

static int lower_limit(int resource, rlim_t most)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur <= most)
        return 0;
    return setrlimit(resource, &(struct rlimit){ most, most });
}

static int prepare_child(void *context, struct error *err)
{
    const struct git *git = context;
    if (chdir(git->work_tree ?: "/") < 0)
        return fail(err, -errno, "cannot enter %s: %m", git->work_tree);
    alarm(git->seconds);
    if (git->trust != GIT_CONFINED && git->trust != GIT_AS_USER_CONFINED)
        return 0;
    struct rules rules = { 0 };
    allow_paths(&rules, system_folders, COUNT(system_folders), ACCESS_READ | ACCESS_EXECUTE);
    allow_paths(&rules, GIT_ARGUMENTS("/etc/ld.so.cache", "/dev/urandom"), 2, ACCESS_READ);
    allow_paths(&rules, GIT_ARGUMENTS("/dev/null", git->writable), 2, ACCESS_READ | ACCESS_WRITE);
    allow_paths(&rules, git->readable, COUNT(git->readable), ACCESS_READ);
    allow_paths(&rules, git->alternates, COUNT(git->alternates), ACCESS_READ);
    if (git->trust == GIT_AS_USER_CONFINED)
        return confine_as_owner(git, &rules, err);
    if (lower_limit(RLIMIT_DATA, GIT_MEMORY_MAX) < 0 || lower_limit(RLIMIT_FSIZE, GIT_FILE_MAX) < 0)
        return fail(err, -errno, "cannot limit git: %m");
    return confine_file_reader(git->uid, git->uid, rules.items, rules.count, err);
}

void git_run_free(struct git_run *run)
{
    child_free(&run->child);
}

const char *git_program(void)
{
    for (size_t i = 0; i < COUNT(programs); i++)
        if (access(programs[i], X_OK) == 0)
            return programs[i];
    return NULL;
}

static const char *find_subcommand(const char *const *arguments)
{
    while (text_equal(arguments[0], "-c"))
        arguments += 2;
    return arguments[0];
}

int git_start(const struct git *git, const char *const *arguments, int input, int output,
              struct git_run *run, struct error *err)
{
    const char *program = git_program();
    if (!program)
        return fail(err, -ENOENT, "there is no git in /usr/bin or /usr/local/bin; install it");
    AUTO_STRLIST struct strlist argv = { 0 };
    AUTO_STRLIST struct strlist environment = { 0 };
    strlist_add(&argv, "git");
    if (strlist_add_all(&argv, (char *const *)arguments) < 0 ||
        build_environment(git, &environment) < 0)
        return fail_memory(err);
    run->verb = find_subcommand(arguments);
    run->activity = git->activity;
    if (input >= 0 && lseek(input, 0, SEEK_SET) < 0)
        return fail(err, -errno, "cannot start git: %m");
    const struct spawn how = {
        .path = program,
        .argv = argv.items,
        .envp = environment.items,
        .fds = (const int[]){ input, output },
        .fd_count = 2,
        .own_session = git->trust != GIT_AS_USER_SHIPPING,
        .prepare = prepare_child,
        .context = (void *)git,
    };
    return child_start(&how, CAPTURE_ERRORS | (output < 0 ? CAPTURE_OUTPUT : 0), &run->child, err);
}

int git_finish(struct git_run *run, int tolerated, struct buf *output, struct error *err)
{
    AUTO_BUF struct buf unwanted = { 0 };
    output = output ?: &unwanted;
    output->limit = output->limit ?: GIT_OUTPUT_MAX;
    size_t len_before = output->len;
    char activity[200];
    snprintf(activity, sizeof activity, "%s: git %s", run->activity ?: "", run->verb);
    int code = child_finish(&run->child, output, 0, run->activity ? activity : NULL, err);
    if (code < 0)
        return fail(err, code, "cannot read what git %s gave: %m", run->verb);
    if (code <= tolerated)
        return code;
    /* Some callers continue after a failure, and must not see partial output. */
    if (output->data)
        output->data[output->len = len_before] = '\0';
    if (code == 128 + SIGALRM)
        return fail(err, -ETIMEDOUT, "git %s took too long, and was stopped", run->verb);
    return fail(err, -EIO, "git %s failed with %d: %s", run->verb, code,
                child_last_words(&run->child).text);
}

int git_capture(const struct git *git, const char *const *arguments, int input, int tolerated,
                struct buf *output, struct error *err)
{
    AUTO(git_run_free) struct git_run run = GIT_RUN_INIT;
    TRY(git_start(git, arguments, input, -1, &run, err));
    return git_finish(&run, tolerated, output, err);
}

static int call(const struct git *git, const char *const *arguments, const struct buf *input,
                int output_file, struct buf *output, struct error *err)
{
    AUTO(git_run_free) struct git_run run = GIT_RUN_INIT;
    if (input && input->failed)
        return fail_memory(err);
    AUTO_CLOSE int fd = input ? fd_from_bytes(input->data, input->len) : -1;
    if (input && fd < 0)
        return fail(err, fd, "cannot start git: %m");
    TRY(git_start(git, arguments, fd, output_file, &run, err));
    return git_finish(&run, 0, output, err);
}

int git_call(const struct git *git, const char *const *arguments, const struct buf *input,
             struct buf *output, struct error *err)
{
    return call(git, arguments, input, -1, output, err);
}

int git_call_to_file(const struct git *git, const char *const *arguments, const struct buf *input,
                     int output, struct error *err)
{
    return call(git, arguments, input, output, NULL, err);
}

const char *git_next_field(const struct buf *output, const char *previous)
{
    size_t at = previous ? (size_t)(previous - output->data) + strlen(previous) + 1 : 0;
    return at < output->len ? output->data + at : NULL;
}

const char *git_next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return end + (*end == '\n');
}

size_t git_id_length(const char *text)
{
    size_t len = strspn(text, "0123456789abcdef");
    return len == 40 || len == 64 ? len : 0;
}

void git_quote(struct buf *out, const char *text)
{
    buf_add_text(out, "\"");
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        const char *special = "\"\\\n\t", *found = strchr(special, *at);
        if (found)
            buf_printf(out, "\\%c", "\"\\nt"[found - special]);
        else if (*at < ' ' || *at > '~')
            buf_printf(out, "\\%03o", *at);
        else
            buf_add(out, at, 1);
    }
    buf_add_text(out, "\"");
}

void git_put_ids(struct buf *out, const char *prefix, const struct strlist *ids)
{
    for (size_t i = 0; i < ids->count; i++)
        buf_printf(out, "%s%s\n", prefix, ids->items[i]);
}
