#include "lib/confine/landlock.h"

#include "lib/base/cleanup.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* Debian 12's header stops at version 2. */
#define ACCESS_TRUNCATE (1ULL << 14)
#define ACCESS_IOCTL_DEV (1ULL << 15)
#define SCOPE_SOCKETS_AND_SIGNALS 3ULL

#define ACCESS_VERSION_2 ((LANDLOCK_ACCESS_FS_REFER << 1) - 1)
#define ACCESS_READ (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define ACCESS_MAKE_DEVICE (LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK)
#define ACCESS_WRITE                                                                         \
    ((ACCESS_VERSION_2 & ~(ACCESS_READ | ACCESS_MAKE_DEVICE | LANDLOCK_ACCESS_FS_EXECUTE)) | \
     ACCESS_TRUNCATE)
#define ACCESS_FOR_FILES                                                                         \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_READ_FILE | \
     ACCESS_TRUNCATE | ACCESS_IOCTL_DEV)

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
    return (access & GRANT_READ ? ACCESS_READ : 0) | (access & GRANT_WRITE ? ACCESS_WRITE : 0) |
           (access & GRANT_EXECUTE ? LANDLOCK_ACCESS_FS_EXECUTE : 0) |
           (access & GRANT_DEVICES ? ACCESS_IOCTL_DEV : 0);
}

static int add_grant(int ruleset, uint64_t handled, const struct grant *grant, struct error *err)
{
    AUTO_CLOSE int opened = grant->path ? open(grant->path, O_PATH | O_CLOEXEC) : -1;
    if (grant->path && opened < 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES))
        return 0;
    struct landlock_path_beneath_attr rule = {
        .allowed_access = rights_of(grant->access) & handled,
        .parent_fd = grant->path ? opened : grant->fd,
    };
    struct stat status;
    if (fstat(rule.parent_fd, &status) == 0 && !S_ISDIR(status.st_mode))
        rule.allowed_access &= ACCESS_FOR_FILES;
    if (syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
        return fail(err, -errno, "Landlock cannot grant %s: %m",
                    grant->path ? grant->path : "a folder");
    return 0;
}

int landlock_restrict(const struct grant *grants, size_t count, struct error *err)
{
    int abi = landlock_abi(err);
    TRY(abi);
    struct ruleset_attributes handled = {
        .files =
            ACCESS_VERSION_2 | (abi >= 3 ? ACCESS_TRUNCATE : 0) | (abi >= 5 ? ACCESS_IOCTL_DEV : 0),
        .scopes = abi >= 6 ? SCOPE_SOCKETS_AND_SIGNALS : 0,
    };
    AUTO_CLOSE int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (ruleset < 0)
        return fail(err, -errno, "cannot make a Landlock ruleset: %m");
    for (size_t i = 0; i < count; i++)
        TRY(add_grant(ruleset, handled.files, &grants[i], err));
    if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return fail(err, -errno, "cannot enforce Landlock: %m");
    return 0;
}
