#include "confined/scan/rules.h"

const struct rule scan_rules[RULE_COUNT] = {
    [RULE_PRIVILEGED] = {
        "privileged", SEVERITY_CRITICAL, 40,
        "Privileged mode gives every capability and device of the host",
        { "Remove `privileged: true`, and grant only what is needed.",
          [IN_RUN_FLAGS] = "Remove privileged mode, or the feature that turns it on.",
          [IN_DOCKERFILE] = "Remove `--security=insecure`." },
    },
    [RULE_ENGINE_SOCKET] = {
        "engine-socket", SEVERITY_CRITICAL, 40,
        "A container engine's socket is in reach, and through it the host",
        { "Remove the mount, or what adds it. Read-only does not stop a socket from working." },
    },
    [RULE_HOST_BIND_WRITABLE] = {
        "host-bind-writable", SEVERITY_MEDIUM, 10,
        "A path of the host is mounted writable",
        { "Add `:ro` or `read_only: true` to the mount, or use a named volume.",
          "Set `readOnly: true` on the volumeMount, or use an emptyDir or a claim.",
          "Add `readonly` to the mount, or use a volume (for the project: in `workspaceMount`)." },
    },
    [RULE_SYSTEM_BIND_WRITABLE] = {
        "host-bind-writable", SEVERITY_CRITICAL, 40,
        "A system or home folder of the host is mounted writable",
        { "Remove the mount, or mount only the files that are needed, read-only." },
    },
    [RULE_HOST_PID] = {
        "host-pid", SEVERITY_HIGH, 25,
        "The host's processes can be seen and signalled",
        { "Remove `pid: host`.", "Remove `hostPID: true`.", "Remove `--pid=host`." },
    },
    [RULE_HOST_NETWORK] = {
        "host-network", SEVERITY_HIGH, 20,
        "The host's network is shared, with its loopback services",
        { "Remove `network_mode: host`, and publish only the ports that are needed.",
          "Remove `hostNetwork: true`, and use a Service.",
          "Remove `--network=host`, and publish only the ports that are needed.",
          "Remove `--network=host`." },
    },
    [RULE_HOST_COMMAND] = {
        "host-command", SEVERITY_HIGH, 20,
        "A command runs on the host, outside any container",
        { "Replace `provider` with a service that runs in a container.",
          [IN_RUN_FLAGS] = "Move the command to `onCreateCommand`, which runs in the container." },
    },
    [RULE_ADDED_CAPABILITY] = {
        "added-capability", SEVERITY_MEDIUM, 5,
        "A capability is added",
        { "Remove it from `cap_add`.", "Remove it from `capabilities.add`.",
          "Remove it from `--cap-add` or `capAdd`, or the feature that adds it." },
    },
    [RULE_ADDED_ADMIN_CAPABILITY] = {
        "added-capability", SEVERITY_HIGH, 20,
        "A capability is added that reaches the kernel or other processes",
        { "Remove it from `cap_add`.", "Remove it from `capabilities.add`.",
          "Remove it from `--cap-add` or `capAdd`, or the feature that adds it." },
    },
    [RULE_HOST_BIND_SENSITIVE] = {
        "host-bind-sensitive", SEVERITY_HIGH, 15,
        "A path that holds the host's credentials can be read",
        { "Remove the mount, or mount only the files that are needed." },
    },
    [RULE_SECCOMP_UNCONFINED] = {
        "seccomp-unconfined", SEVERITY_HIGH, 15,
        "The system call filter is turned off",
        { "Remove `seccomp:unconfined` from `security_opt`.",
          "Set `seccompProfile.type: RuntimeDefault`.",
          "Remove `seccomp=unconfined`, or the feature that adds it." },
    },
    [RULE_SECRET_IN_ENV] = {
        "secret-in-env", SEVERITY_HIGH, 15,
        "A secret's value is written in the environment",
        { "Replace the secret, and keep the new one out of this file.",
          [IN_DOCKERFILE] = "Replace the secret, and use `RUN --mount=type=secret` for builds." },
    },
    [RULE_UNKNOWN_VALUE] = {
        "unknown-value", SEVERITY_HIGH, 15,
        "A variable with no value here decides how far the host is shared",
        { "Write the value out, or give the variable a default." },
    },
    [RULE_HOST_DEVICE] = {
        "host-device", SEVERITY_MEDIUM, 10,
        "A device of the host is passed in",
        { "Remove the device, unless the work needs it." },
    },
    [RULE_HOST_NAMESPACE] = {
        "host-namespace", SEVERITY_MEDIUM, 10,
        "Another namespace is shared with the host",
        { "Remove the setting." },
    },
    [RULE_PROTECTION_DISABLED] = {
        "protection-disabled", SEVERITY_MEDIUM, 10,
        "AppArmor, SELinux or the masking of /proc is turned off",
        { "Remove the setting." },
    },
    [RULE_ROOT_USER] = {
        "root-user", SEVERITY_MEDIUM, 10,
        "It runs as root, or leaves the user to the image",
        { "Set `user` to an id other than 0, such as \"1000:1000\".",
          "Set `runAsNonRoot: true` and a `runAsUser` other than 0.",
          "Give `--user`, or `containerUser` and `remoteUser`, a user other than root.",
          "End the last stage with a `USER` other than root." },
    },
    [RULE_OPEN_EGRESS] = {
        "open-egress", SEVERITY_MEDIUM, 10,
        "Nothing limits where it may connect",
        { "Set `network_mode: none`, or join only networks that have `internal: true`.",
          "Select the pod with a NetworkPolicy that limits egress, and scan the two together.",
          "Add `--network=none`." },
    },
    [RULE_SHARED_KERNEL] = {
        "shared-kernel", SEVERITY_MEDIUM, 8,
        "It runs directly on the host's kernel",
        { "Set `runtime` to gVisor's `runsc`, or to Kata.",
          "Set `runtimeClassName` to a gVisor or Kata class.", "Add `--runtime=runsc`." },
    },
    [RULE_WRITABLE_ROOTFS] = {
        "writable-rootfs", SEVERITY_LOW, 5,
        "The root file system is writable",
        { "Set `read_only: true`, with a `tmpfs` where it must write.",
          "Set `readOnlyRootFilesystem: true`, with an emptyDir where it must write.",
          "Add `--read-only`, with a `--tmpfs` where it must write." },
    },
    [RULE_DEFAULT_CAPABILITIES] = {
        "default-capabilities", SEVERITY_LOW, 5,
        "The engine's default capabilities are kept",
        { "Set `cap_drop: [ALL]`.", "Set `capabilities.drop: [ALL]`.", "Add `--cap-drop=ALL`." },
    },
    [RULE_SECCOMP_UNSET] = {
        "seccomp-unset", SEVERITY_LOW, 5,
        "No system call filter is named, and by default Kubernetes applies none",
        { "Set `seccompProfile.type: RuntimeDefault`." },
    },
    [RULE_PRIVILEGE_ESCALATION] = {
        "privilege-escalation", SEVERITY_LOW, 3,
        "Setuid programs can gain privileges",
        { "Add `no-new-privileges:true` to `security_opt`.",
          "Set `allowPrivilegeEscalation: false`.", "Add `--security-opt=no-new-privileges`." },
    },
    [RULE_SERVICE_ACCOUNT_TOKEN] = {
        "service-account-token", SEVERITY_LOW, 3,
        "A token for the cluster's API is mounted",
        { "Set `automountServiceAccountToken: false` on the pod." },
    },
    [RULE_SECRET_PASSED] = {
        "secret-passed", SEVERITY_LOW, 3,
        "A secret from elsewhere is put in the environment, where any code can read it",
        { "Keep the secret in a proxy outside, which adds it to requests." },
    },
    [RULE_NO_MEMORY_LIMIT] = {
        "no-memory-limit", SEVERITY_LOW, 2,
        "It can use all of the host's memory",
        { "Set `mem_limit`.", "Set `resources.limits.memory`.", "Add `--memory`." },
    },
};

const char *rule_fix(enum rule_id rule, enum dialect dialect)
{
    const char *const *fixes = scan_rules[rule].fixes;
    return fixes[dialect] ? fixes[dialect] : fixes[0];
}

const char *severity_name(enum severity severity)
{
    static const char *const names[] = { "critical", "high", "medium", "low" };
    return names[severity];
}

const char *grade_of(int score)
{
    return score >= 90 ? "A" : score >= 75 ? "B" : score >= 50 ? "C" : score >= 25 ? "D" : "F";
}
