/* What the host puts in a virtual machine's initramfs, for init to make the box from. */
#pragma once

/* Kernel modules, named 0, 1, 2... in the order in which they are loaded. */
#define GUEST_MODULE_PATH "module-%zu"
/* string host name, u64 pids, list of (u8 guest_mount, string path, string link target, u64 size
 * of a scratch folder). */
#define GUEST_PLAN_PATH "plan"
#define GUEST_SHARE_TAG "box"

/* The root is the box's own files, read-only: a share on microvm, and a disk on vm. */
enum guest_mount {
    GUEST_NOTHING,
    GUEST_SCRATCH,
    GUEST_WRITABLE,  /* the same path of the box's own files */
    GUEST_READ_ONLY, /* likewise, for a path that an earlier mount has covered */
    GUEST_SYSTEM,    /* the same path of the system disk, less any SYSTEM_BASE */
    GUEST_LINK,
};
