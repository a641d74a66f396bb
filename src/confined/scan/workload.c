#include "confined/scan/workload.h"

#include "lib/base/text.h"

#include <sys/param.h>

#define CRITICAL_SCORE_MAX 24
/* Only a few rules apply to an image, so their weights are multiplied. */
#define IMAGE_FACTOR 3
#define STEPS_FOR_A_FINDING 100

void workload_assume_defaults(struct workload *workload, const struct node *node)
{
    static const enum rule_id broken[] = {
        RULE_ROOT_USER,       RULE_OPEN_EGRESS,          RULE_SHARED_KERNEL,
        RULE_WRITABLE_ROOTFS, RULE_DEFAULT_CAPABILITIES, RULE_PRIVILEGE_ESCALATION,
        RULE_NO_MEMORY_LIMIT,
    };
    for (size_t i = 0; i < COUNT(broken); i++)
        if (workload->dialect != IN_DOCKERFILE || broken[i] == RULE_ROOT_USER)
            workload_flag(workload, broken[i], node, "");
}

struct workload *workload_new(struct scan *scan, enum dialect dialect, const char *name,
                              const struct node *node)
{
    struct workload *workload = scan_alloc(scan, 1, sizeof *workload);
    if (!workload)
        return NULL;
    /* The name is cut short because every finding repeats it. */
    name = scan_format(scan, "%.256s", name);
    *workload = (struct workload){ scan->workloads, scan, name, node_place(node), dialect };
    scan->workloads = workload;
    workload_assume_defaults(workload, node);
    return workload;
}

void workload_flag(struct workload *workload, enum rule_id rule, const struct node *node,
                   const char *detail)
{
    struct scan *scan = workload->scan;
    detail = scan_format(scan, "%.256s", node->written && detail[0] ? node->written : detail);
    struct finding **end = &workload->findings[rule];
    for (; *end; end = &(*end)->next)
        if (!scan_spend(scan, 1) || text_equal((*end)->detail, detail))
            return;
    if (scan_spend(scan, STEPS_FOR_A_FINDING) && (*end = scan_alloc(scan, 1, sizeof **end)))
        **end = (struct finding){ NULL, node_place(node), detail };
}

void workload_set(struct workload *workload, enum rule_id rule, const struct node *node,
                  bool broken)
{
    workload->findings[rule] = NULL;
    if (broken)
        workload_flag(workload, rule, node, "");
}

int workload_score(const struct workload *workload)
{
    int score = 100, cap = 100;
    for (enum rule_id rule = 0; rule < RULE_COUNT; rule++) {
        if (!workload->findings[rule])
            continue;
        score -= scan_rules[rule].weight * (workload->dialect == IN_DOCKERFILE ? IMAGE_FACTOR : 1);
        if (scan_rules[rule].severity == SEVERITY_CRITICAL)
            cap = CRITICAL_SCORE_MAX;
    }
    return MAX(0, MIN(score, cap));
}

void workload_run_as(struct workload *workload, const struct node *user)
{
    const char *rest = user->text;
    const char *name = scan_split(workload->scan, &rest, ":");
    char *end;
    bool is_zero = strtol(name, &end, 0) == 0 && !*end;
    bool may_be_root =
        is_zero || word_among(name, "root ContainerAdministrator") || strchr(name, '$');
    workload_set(workload, RULE_ROOT_USER, user, may_be_root);
}

void workload_use_runtime(struct workload *workload, const struct node *runtime)
{
    bool isolated = false;
    for (const char *rest = runtime->text; rest && !runtime->unresolved;)
        isolated |= word_among(scan_split(workload->scan, &rest, "-_./"),
                               "runsc gvisor kata firecracker krun");
    workload_set(workload, RULE_SHARED_KERNEL, runtime, !isolated);
}

void workload_add_capability(struct workload *workload, const struct node *capability)
{
    const char *name = capability->text;
    name += strncasecmp(name, "CAP_", 4) == 0 ? 4 : 0;
    bool is_admin =
        capability->unresolved ||
        word_among(name,
                   "ALL SYS_ADMIN SYS_MODULE SYS_RAWIO SYS_PTRACE SYS_BOOT SYS_TIME NET_ADMIN "
                   "DAC_READ_SEARCH BPF PERFMON MAC_ADMIN MAC_OVERRIDE");
    if (name[0])
        workload_flag(workload, is_admin ? RULE_ADDED_ADMIN_CAPABILITY : RULE_ADDED_CAPABILITY,
                      capability, name);
}

void workload_drop_capability(struct workload *workload, const struct node *capability)
{
    if (word_among(capability->text, "ALL CAP_ALL"))
        workload_set(workload, RULE_DEFAULT_CAPABILITIES, capability, false);
}

void workload_limit_memory(struct workload *workload, const struct node *limit)
{
    workload_set(workload, RULE_NO_MEMORY_LIMIT, limit, strtod(limit->text, NULL) <= 0);
}
