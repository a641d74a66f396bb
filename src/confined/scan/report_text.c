/* The report as text, for a terminal. */
#include "confined/scan/report.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

/* Names and paths come from the scanned files, so their control characters are escaped. */
static void print_field(const json_t *object, const char *key)
{
    const char *text = json_text_at(object, key);
    AUTO_BUF struct buf shown = { 0 };
    text_escape(&shown, text, strlen(text), ESCAPE_LINE);
    fputs(buf_text(&shown), stdout);
}

static void print_place(const json_t *object)
{
    print_field(object, "file");
    printf(":%d", report_number(object, "line"));
}

static void print_finding(const json_t *finding, bool colour)
{
    const char *severity = json_text_at(finding, "severity");
    bool is_severe = colour && (text_equal(severity, "critical") || text_equal(severity, "high"));
    printf("  %s%-8s%s  %s  ", is_severe ? "\033[1;31m" : "", severity, is_severe ? "\033[0m" : "",
           json_text_at(finding, "rule"));
    print_place(finding);
    printf("\n            ");
    print_field(finding, "message");
    printf("\n            Fix: %s\n", json_text_at(finding, "fix"));
}

static void print_heading(const json_t *workload, bool colour)
{
    printf("%s%s %3d  ", colour ? "\033[1m" : "", json_text_at(workload, "grade"),
           report_number(workload, "score"));
    print_field(workload, "name");
    printf("%s  ", colour ? "\033[0m" : "");
    print_place(workload);
    if (json_true_at(workload, "isolated_kernel"))
        printf("  (isolated kernel)");
    if (text_equal(json_text_at(workload, "kind"), "image"))
        printf("  (the image only, not how it is run)");
    putchar('\n');
}

int report_print_text(const json_t *report, struct error *err)
{
    const json_t *workloads = json_object_get(report, "workloads");
    const json_t *findings = json_object_get(report, "findings");
    bool colour = wants_colour(STDOUT_FILENO);
    size_t count = json_array_size(workloads), next = 0;
    for (size_t i = 0; i < count; i++) {
        const json_t *workload = json_array_get(workloads, i);
        print_heading(workload, colour);
        for (int left = report_number(workload, "finding_count"); left > 0; left--)
            print_finding(json_array_get(findings, next++), colour);
        putchar('\n');
    }
    printf("Grade %s, score %d of 100", json_text_at(report, "grade"),
           report_number(report, "score"));
    if (count > 1)
        printf(": the lowest of %zu workloads", count);
    printf(". %zu finding%s.\n", next, next == 1 ? "" : "s");
    if (fflush(stdout) != 0 || ferror(stdout))
        return fail(err, -errno, "cannot write to standard output: %m");
    return 0;
}
