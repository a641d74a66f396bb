#include "confined/scan/report.h"

#include "confined/scan/workload.h"
#include "lib/base/text.h"

static json_t *describe_finding(const struct workload *workload, enum rule_id id,
                                const struct finding *finding)
{
    const struct rule *rule = &scan_rules[id];
    AUTO_FREE char *message =
        text_format("%s%s%s", rule->summary, finding->detail[0] ? ": " : "", finding->detail);
    if (!message)
        return NULL;
    return json_pack("{ss ss so si so so ss}", "rule", rule->name, "severity",
                     severity_name(rule->severity), "file", json_lossy(finding->at.file), "line",
                     finding->at.line, "workload", json_lossy(workload->name), "message",
                     json_lossy(message), "fix", rule_fix(id, workload->dialect));
}

/* Adds the workload's findings, the most severe first, and gives their number. */
static int add_findings(json_t *findings, const struct workload *workload)
{
    size_t before = json_array_size(findings);
    for (enum severity severity = SEVERITY_CRITICAL; severity <= SEVERITY_LOW; severity++) {
        for (enum rule_id id = 0; id < RULE_COUNT; id++) {
            if (scan_rules[id].severity != severity)
                continue;
            for (const struct finding *found = workload->findings[id]; found; found = found->next)
                TRY(json_array_append_new(findings, describe_finding(workload, id, found)));
        }
    }
    return (int)(json_array_size(findings) - before);
}

static json_t *describe_workload(const struct workload *workload, int finding_count)
{
    int score = workload_score(workload);
    bool is_image = workload->dialect == IN_DOCKERFILE;
    return json_pack("{so so si ss sb si ss si}", "name", json_lossy(workload->name), "file",
                     json_lossy(workload->at.file), "line", workload->at.line, "kind",
                     is_image ? "image" : "container", "isolated_kernel",
                     !is_image && !workload->findings[RULE_SHARED_KERNEL], "score", score, "grade",
                     grade_of(score), "finding_count", finding_count);
}

static int by_place(const void *one, const void *other)
{
    const struct workload *a = one, *b = other;
    int order = strcmp(a->at.file, b->at.file);
    order = order ? order : (int)a->at.line - (int)b->at.line;
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : workload_score(a) - workload_score(b);
}

static bool same_findings(const struct workload *one, const struct workload *other)
{
    for (enum rule_id id = 0; id < RULE_COUNT; id++) {
        const struct finding *a = one->findings[id], *b = other->findings[id];
        while (a && b && a->at.line == b->at.line && text_equal(a->detail, b->detail)) {
            a = a->next;
            b = b->next;
        }
        if (a || b)
            return false;
    }
    return true;
}

/* In the order of their files and lines. */
static struct workload *sorted_workloads(struct scan *scan, size_t *count)
{
    *count = 0;
    for (const struct workload *workload = scan->workloads; workload; workload = workload->next)
        ++*count;
    struct workload *sorted = scan_alloc(scan, *count, sizeof *sorted), *next = sorted;
    if (!sorted)
        return NULL;
    for (const struct workload *workload = scan->workloads; workload; workload = workload->next)
        *next++ = *workload;
    qsort(sorted, *count, sizeof *sorted, by_place);
    return sorted;
}

json_t *report_build(struct scan *scan)
{
    size_t count;
    const struct workload *sorted = sorted_workloads(scan, &count);
    AUTO_JSON *workloads = json_array();
    AUTO_JSON *findings = json_array();
    if (!sorted)
        return NULL;
    int lowest = 100;
    for (size_t i = 0; i < count; i++) {
        /* A file is read twice if it is both found and included. */
        if (i > 0 && by_place(&sorted[i - 1], &sorted[i]) == 0 &&
            same_findings(&sorted[i - 1], &sorted[i]))
            continue;
        int added = add_findings(findings, &sorted[i]);
        if (added < 0 || json_array_append_new(workloads, describe_workload(&sorted[i], added)) < 0)
            return NULL;
        int score = workload_score(&sorted[i]);
        lowest = score < lowest ? score : lowest;
    }
    return json_pack("{si ss sO sO}", "score", lowest, "grade", grade_of(lowest), "workloads",
                     workloads, "findings", findings);
}
