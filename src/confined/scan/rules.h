/* The rules by which every format is graded. docs/reference/scan.md lists them. */
#pragma once

enum rule_id {
    RULE_PRIVILEGED,
    RULE_ENGINE_SOCKET,
    RULE_HOST_BIND_WRITABLE,
    RULE_SYSTEM_BIND_WRITABLE,
    RULE_HOST_PID,
    RULE_HOST_NETWORK,
    RULE_HOST_COMMAND,
    RULE_ADDED_CAPABILITY,
    RULE_ADDED_ADMIN_CAPABILITY,
    RULE_HOST_BIND_SENSITIVE,
    RULE_SECCOMP_UNCONFINED,
    RULE_SECRET_IN_ENV,
    RULE_UNKNOWN_VALUE,
    RULE_HOST_DEVICE,
    RULE_HOST_NAMESPACE,
    RULE_PROTECTION_DISABLED,
    RULE_ROOT_USER,
    RULE_OPEN_EGRESS,
    RULE_SHARED_KERNEL,
    RULE_WRITABLE_ROOTFS,
    RULE_DEFAULT_CAPABILITIES,
    RULE_SECCOMP_UNSET,
    RULE_PRIVILEGE_ESCALATION,
    RULE_SERVICE_ACCOUNT_TOKEN,
    RULE_SECRET_PASSED,
    RULE_NO_MEMORY_LIMIT,
    RULE_COUNT,
    RULE_NONE = RULE_COUNT,
};

/* A critical finding caps the grade at F. */
enum severity {
    SEVERITY_CRITICAL,
    SEVERITY_HIGH,
    SEVERITY_MEDIUM,
    SEVERITY_LOW
};

/* The syntax in which a finding's fix is written. */
enum dialect {
    IN_COMPOSE,
    IN_KUBERNETES,
    IN_RUN_FLAGS,
    IN_DOCKERFILE,
    DIALECT_COUNT
};

/* A rule with a more severe case has a second row, right after its first, with the same name. */
struct rule {
    const char *name;
    enum severity severity;
    int weight;
    const char *summary;
    const char *fixes[DIALECT_COUNT]; /* a missing one falls back to the first */
};

extern const struct rule scan_rules[RULE_COUNT];

const char *rule_fix(enum rule_id rule, enum dialect dialect);
const char *severity_name(enum severity severity);
const char *grade_of(int score);
