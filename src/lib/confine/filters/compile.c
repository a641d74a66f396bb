/* Runs during the build: compiles the rules that it was linked with, and prints the BPF as C. */
#include "lib/confine/filters/rules.h"

#include <linux/filter.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((weak)) uint32_t filter_other_architectures = SCMP_ACT_KILL_PROCESS;

static int add_rule(scmp_filter_ctx filter, const struct syscall_rule *rule)
{
    for (const char *at = rule->names; *at; at += strspn(at, " ")) {
        char name[64];
        int len = (int)strcspn(at, " ");
        snprintf(name, sizeof name, "%.*s", len, at);
        at += len;
        int number = seccomp_syscall_resolve_name(name);
        if (number < 0 && number != __NR_SCMP_ERROR)
            continue;
        const struct scmp_arg_cmp conditions[] = { rule->when, rule->and_when };
        unsigned count = (rule->when.op != 0) + (rule->and_when.op != 0);
        if (seccomp_rule_add_array(filter, rule->action, number, count, conditions) < 0) {
            fprintf(stderr, "libseccomp refuses the rule for %s\n", name);
            return -1;
        }
    }
    return 0;
}

static int print_program(scmp_filter_ctx filter, const char *name)
{
    FILE *program = tmpfile();
    if (!program || seccomp_export_bpf(filter, fileno(program)) < 0 ||
        fseek(program, 0, SEEK_SET) < 0)
        return -1;
    printf("#include <linux/filter.h>\nstatic struct sock_filter program[] = {\n");
    size_t count = 0;
    for (struct sock_filter step; fread(&step, sizeof step, 1, program) == 1; count++)
        printf("    { %#x, %u, %u, %#x },\n", step.code, step.jt, step.jf, step.k);
    printf("};\nconst struct sock_fprog filter_%s = { %zu, program };\n", name, count);
    return fclose(program);
}

int main(int argc, char **argv)
{
    const uint32_t as_binary_tree = 2;
    /* The filter must not depend on what the build machine's kernel supports. */
    const unsigned level_with_notify = 5;
    seccomp_api_set(level_with_notify);
    scmp_filter_ctx filter = seccomp_init(filter_default_action);
    if (argc != 2 || !filter ||
        seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, filter_other_architectures) < 0 ||
        seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, as_binary_tree) < 0)
        return EXIT_FAILURE;
    int result = 0;
    for (const struct syscall_rule *rule = filter_rules; rule->names && result == 0; rule++)
        result = add_rule(filter, rule);
#ifdef FOR_SANITIZERS
    /* The sanitizers' runtime needs these to start a thread and to write a report. */
    const struct syscall_rule runtime = { "gettid sched_getaffinity sched_yield sigaltstack",
                                          ALLOW };
    if (result == 0 && filter_default_action != ALLOW)
        result = add_rule(filter, &runtime);
#endif
    if (result == 0)
        result = print_program(filter, argv[1]);
    seccomp_release(filter);
    return result == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
