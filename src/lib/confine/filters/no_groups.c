/* Makes a program see no supplementary groups. This confines nothing: it is for a program that
 * exits unless it can drop its groups, which only the host's root may do. It also
 * keeps its uid and gid, the only ones that it has, when it makes a file for a guest's root. */
#include "lib/confine/filters/rules.h"

const uint32_t filter_default_action = ALLOW;

const struct syscall_rule filter_rules[] = {
    { "getgroups setresuid setresgid", RETURN_ZERO },
    { 0 },
};
