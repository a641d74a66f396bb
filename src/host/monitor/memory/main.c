/* cordon-memory: adds up what stopping a box would free, and writes a struct usage to its standard
 * output. The monitor starts it while the host is short of memory. A process that lowered its OOM
 * score gets it back; the result is -EPERM if that cannot be done.
 *
 * It reads only the kernel's figures. It has no namespace of its own and no Landlock, because only
 * the owner of the box's user namespace may look into all of its processes.
 *
 * Usage: cordon-memory BOX_UID BOX_PID, with the box's folder as its standard input. */
#include "host/handoff/cgroup.h"
#include "host/monitor/memory_use.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/folder.h"
#include "lib/base/inode_set.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/confine/identity.h"
#include "lib/link/control.h"
#include "lib/link/usage.h"

#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/statfs.h>

struct tally {
    uint64_t anonymous;
    uint64_t mapped; /* shared memory that processes have mapped */
    uint64_t files;  /* in memfds, as gVisor's and QEMU's memory is, and in tmpfs */
    dev_t memfd_device;
    struct inode_set counted;
};

static int add_memfds(struct tally *tally, int process)
{
    AUTO_CLOSE int folder = open_beneath(process, "fd", O_PATH);
    AUTO_STRLIST struct strlist names = { 0 };
    folder_list(folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        struct stat status;
        if (fstatat(folder, names.items[i], &status, 0) < 0 || status.st_dev != tally->memfd_device)
            continue;
        int is_new = inode_set_add(&tally->counted, &status);
        TRY(is_new);
        tally->files += is_new ? (uint64_t)status.st_blocks * S_BLKSIZE : 0;
    }
    return 0;
}

/* On the host's kernel a process may lower its own score again, unless root set it. */
static int restore_oom_score(int process)
{
    AUTO_BUF struct buf score = { 0 };
    if (file_read(process, "oom_score_adj", &score) < 0 || text_equal(buf_text(&score), OOM_FIRST))
        return 0;
    return file_write_existing(process, "oom_score_adj", OOM_FIRST) == -EACCES ? -EPERM : 0;
}

/* By proportional sizes, so that pages which forked processes share are counted once. */
static int add_process(struct tally *tally, int proc, const char *name)
{
    uint64_t pid;
    AUTO_CLOSE int process =
        parse_number(name, INT_MAX, &pid) < 0 ? -1 : open_beneath(proc, name, O_PATH);
    AUTO_BUF struct buf sizes = { 0 };
    if (process < 0 || file_read(process, "smaps_rollup", &sizes) < 0)
        return 0;
    tally->anonymous += proc_field(&sizes, "Pss_Anon:");
    tally->mapped += proc_field(&sizes, "Pss_Shmem:");
    TRY(restore_oom_score(process));
    return add_memfds(tally, process);
}

static void add_scratch(struct tally *tally, int root, dev_t disk)
{
    static const char *const folders[] = { "/tmp", "/var/tmp", BOX_SHARED_MEMORY };
    for (size_t i = 0; i < COUNT(folders); i++) {
        AUTO_CLOSE int folder = open_beneath(root, folders[i] + 1, O_PATH);
        struct stat status;
        struct statfs sizes;
        if (fstat(folder, &status) == 0 && status.st_dev != disk && fstatfs(folder, &sizes) == 0 &&
            sizes.f_type == TMPFS_MAGIC)
            tally->files += (sizes.f_blocks - sizes.f_bfree) * (uint64_t)sizes.f_bsize;
    }
}

/* On every tier, the /proc under the first process's root lists exactly the box's processes. */
static int memory_of_box(pid_t box_pid, dev_t disk, uint64_t *bytes)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/root", (int)box_pid);
    AUTO_CLOSE int sample = memfd_create("sample", MFD_CLOEXEC);
    AUTO_CLOSE int root = open(path, O_PATH | O_CLOEXEC);
    struct stat memfd;
    if (root < 0 || fstat(sample, &memfd) < 0)
        return last_errno();
    AUTO_CLOSE int proc = open_beneath(root, "proc", O_PATH);
    AUTO_STRLIST struct strlist names = { 0 };
    TRY(folder_list(proc, &names));
    struct tally tally = { .memfd_device = memfd.st_dev };
    for (size_t i = 0; i < names.count; i++)
        TRY(add_process(&tally, proc, names.items[i]));
    add_scratch(&tally, root, disk);
    /* Most of what is mapped is in those files. */
    *bytes = tally.anonymous + MAX(tally.mapped, tally.files);
    return 0;
}

static int measure(int argc, char **argv, uint64_t *bytes)
{
    uint64_t uid, pid;
    struct stat folder;
    if (argc != 3 || parse_number(argv[1], UINT32_MAX, &uid) < 0 ||
        parse_number(argv[2], INT_MAX, &pid) < 0)
        return -EINVAL;
    if (fstat(STDIN_FILENO, &folder) < 0)
        return last_errno();
    close(STDIN_FILENO);
    TRY(memory_protect(NULL));
    if (geteuid() == 0)
        TRY(identity_assume((uid_t)uid, NULL));
    /* A change of user has cleared this. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return memory_of_box((pid_t)pid, folder.st_dev, bytes);
}

int main(int argc, char **argv)
{
    struct usage usage = { 0 };
    usage.result = measure(argc, argv, &usage.bytes);
    _exit(fd_write_all(STDOUT_FILENO, &usage, sizeof usage) < 0);
}
