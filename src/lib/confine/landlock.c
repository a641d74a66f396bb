#include "lib/confine/landlock.h"

#include "lib/base/cleanup.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* Debian 12's header stops at version 2. */
#define RIGHT_TRUNCATE (1ULL << 14)
#define RIGHT_IOCTL_DEV (1ULL << 15)
#define SCOPE_SOCKETS_AND_SIGNALS 3ULL

#define RIGHTS_VERSION_2 ((LANDLOCK_ACCESS_FS_REFER << 1) - 1)
#define RIGHTS_READ (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define RIGHTS_MAKE_DEVICE (LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK)
#define RIGHTS_WRITE                                                                         \
    ((RIGHTS_VERSION_2 & ~(RIGHTS_READ | RIGHTS_MAKE_DEVICE | LANDLOCK_ACCESS_FS_EXECUTE)) | \
     RIGHT_TRUNCATE)
#define RIGHTS_FOR_FILES                                                                         \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_READ_FILE | \
     RIGHT_TRUNCATE | RIGHT_IOCTL_DEV)

struct ruleset_attributes {
    uint64_t files;
    uint64_t network;
    uint64_t scopes;
};

int landlock_abi(struct error *err)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (abi < LANDLOCK_ABI_NEEDED)
        return fail(err, -ENOSYS,
                    "this kernel has no Landlock of version %d or later; use Linux 5.19 or newer, "
                    "with `landlock` in its lsm= boot option",
                    LANDLOCK_ABI_NEEDED);
    return (int)abi;
}

static uint64_t rights_of(unsigned access)
{
    return (access & ACCESS_READ ? RIGHTS_READ : 0) | (access & ACCESS_WRITE ? RIGHTS_WRITE : 0) |
           (access & ACCESS_EXECUTE ? LANDLOCK_ACCESS_FS_EXECUTE : 0) |
           (access & ACCESS_DEVICES ? RIGHT_IOCTL_DEV : 0) |
           (access & ACCESS_WHITEOUTS ? LANDLOCK_ACCESS_FS_MAKE_CHAR : 0);
}

static int add_rule(int ruleset, uint64_t handled, const struct path_rule *rule, struct error *err)
{
    AUTO_CLOSE int opened = rule->path ? open(rule->path, O_PATH | O_CLOEXEC) : -1;
    if (rule->path && opened < 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES))
        return 0;
    struct landlock_path_beneath_attr beneath = {
        .allowed_access = rights_of(rule->access) & handled,
        .parent_fd = rule->path ? opened : rule->fd,
    };
    struct stat status;
    if (fstat(beneath.parent_fd, &status) == 0 && !S_ISDIR(status.st_mode))
        beneath.allowed_access &= RIGHTS_FOR_FILES;
    if (syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &beneath, 0) < 0)
        return fail(err, -errno, "Landlock cannot grant %s: %m",
                    rule->path ? rule->path : "a folder");
    return 0;
}

int landlock_restrict(const struct path_rule *rules, size_t count, struct error *err)
{
    int abi = landlock_abi(err);
    TRY(abi);
    struct ruleset_attributes handled = {
        .files =
            RIGHTS_VERSION_2 | (abi >= 3 ? RIGHT_TRUNCATE : 0) | (abi >= 5 ? RIGHT_IOCTL_DEV : 0),
        .scopes = abi >= 6 ? SCOPE_SOCKETS_AND_SIGNALS : 0,
    };
    AUTO_CLOSE int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (ruleset < 0)
        return fail(err, -errno, "cannot make a Landlock ruleset: %m");
    for (size_t i = 0; i < count; i++)
        TRY(add_rule(ruleset, handled.files, &rules[i], err));
    if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return fail(err, -errno, "cannot enforce Landlock: %m");
    return 0;
}
