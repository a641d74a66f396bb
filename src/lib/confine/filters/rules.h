/* A seccomp filter as a table. compile.c is linked with one table, and prints its BPF as C. */
#pragma once

#include <errno.h>
#include <seccomp.h>

/* A table of these ends with { 0 }. */
struct syscall_rule {
    const char *names; /* separated by spaces; a call that this architecture lacks is skipped */
    uint32_t action;
    struct scmp_arg_cmp when, and_when; /* both must hold; one that is left out always does */
};

#define ALLOW SCMP_ACT_ALLOW
#define REFUSE(error) SCMP_ACT_ERRNO(error)
#define NOTIFY SCMP_ACT_NOTIFY
#define RETURN_ZERO SCMP_ACT_ERRNO(0)
#define WHEN_MASKED(index, mask, value)        \
    {                                          \
        index, SCMP_CMP_MASKED_EQ, mask, value \
    }
/* The kernel reads only the low half of an int, so the filter must not look at the high half. */
#define WHEN_INT(index, value) WHEN_MASKED(index, 0xffffffff, value)

extern const struct syscall_rule filter_rules[];
extern const uint32_t filter_default_action;
/* The action for 32-bit calls: kill the process. A filter that confines nothing may override it. */
extern uint32_t filter_other_architectures;
