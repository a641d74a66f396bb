/* For cordon-usage: it lists folders and reads the sizes of files, and can open no file. */
#include "lib/confine/filters/rules.h"

#include <fcntl.h>

#define OPEN_MODES (O_DIRECTORY | O_CREAT | O_ACCMODE)

const uint32_t filter_default_action = REFUSE(ENOSYS);

const struct syscall_rule filter_rules[] = {
    { "openat", ALLOW, WHEN_MASKED(2, OPEN_MODES, O_DIRECTORY | O_RDONLY) },
    { "getdents64 fstat newfstatat statx close write", ALLOW },
    { "fcntl", ALLOW, WHEN_INT(1, F_GETFL) },
    { "fcntl", ALLOW, WHEN_INT(1, F_SETFD) },
    { "brk mmap munmap mremap exit_group", ALLOW },
    { 0 },
};
