/* Seeded random file operations, for the differential test. Each sequence works in a folder of its
 * own and prints every call with its result, so two systems agree if their outputs do.
 *
 *     file-ops prepare FOLDER FIRST COUNT
 *     file-ops run FOLDER FIRST COUNT [KNOWN_DIFFERENCE...]
 *
 * A known difference, as docs/reference/compatibility.md names it, is one that the sequences steer
 * round. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define ONE_OF(array) ((array)[below(COUNT(array))])
#define STEPS 40
#define SLOTS 3
#define REACH 12288 /* three pages, so that sizes and offsets fall on both sides of a boundary */

struct slot {
    int fd;
    const char *path; /* by which it was opened */
    char *map;        /* of the same file; or NULL */
    bool writes;
};

static const char *const paths[] = { "a", "a", "b", "b", "c", "c", "d/a", "d/b", "e/a", "d", "e" };
static const char *const prepared[] = { "d", "a", "d/a" }; /* a folder, and two files */
static int prepared_fds[COUNT(prepared)];
static struct slot slots[SLOTS];
static unsigned short state[3];
static bool may_lock;
static char **known_differences;
static sigjmp_buf on_fault;

static unsigned below(size_t bound)
{
    return (unsigned)((size_t)nrand48(state) % bound);
}

static bool avoids(const char *difference)
{
    for (char **known = known_differences; *known; known++)
        if (strcmp(*known, difference) == 0)
            return true;
    return false;
}

/* Each chooser prints its choice. */
static const char *some_path(void)
{
    const char *path = ONE_OF(paths);
    printf(" %s", path);
    return path;
}

static unsigned some_size(void)
{
    unsigned size = below(2) ? below(40) : below(REACH);
    printf(" %u", size);
    return size;
}

static struct slot *some_slot(void)
{
    unsigned number = below(SLOTS);
    printf(" #%u", number);
    return &slots[number];
}

static long shown(long result)
{
    if (result < 0)
        printf(" -> %s", strerrorname_np(errno));
    else
        printf(" -> %ld", result);
    return result;
}

/* For the calls to which two errors can apply at once. POSIX allows either. */
static long shown_loosely(long result)
{
    if (result < 0 && avoids("which-error"))
        printf(" -> an error");
    else
        shown(result);
    return result;
}

static void show_bytes(const char *bytes, size_t len)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < len; i++)
        hash = hash * 31 + (unsigned char)bytes[i] + 1;
    printf(" %08x", hash);
}

static void show_content(int fd)
{
    static char bytes[STEPS * REACH];
    long len = shown(pread(fd, bytes, sizeof bytes, 0));
    show_bytes(bytes, len < 0 ? 0 : (size_t)len);
}

/* A folder's size and count of links depend on the file system. */
static void show_status(int result, const struct stat *status)
{
    if (shown(result) == 0)
        printf(" mode %o", status->st_mode);
    if (result == 0 && !S_ISDIR(status->st_mode))
        printf(" size %ld links %lu", (long)status->st_size,
               status->st_nlink ?: avoids("unlinked-count"));
}

static const char *some_bytes(size_t len)
{
    static char bytes[REACH];
    unsigned first = below(26);
    for (size_t i = 0; i < len; i++)
        bytes[i] = (char)('a' + (first + i) % 26);
    return bytes;
}

static void release(struct slot *slot)
{
    if (slot->map)
        munmap(slot->map, REACH);
    if (slot->fd >= 0)
        close(slot->fd);
    *slot = (struct slot){ .fd = -1 };
}

static void do_open(void)
{
    static const int open_flags[] = {
        O_RDONLY,          O_RDWR,           O_RDWR, O_RDWR | O_CREAT, O_RDWR | O_CREAT | O_EXCL,
        O_RDWR | O_APPEND, O_RDWR | O_TRUNC,
    };
    struct slot *slot = some_slot();
    const char *path = some_path();
    int flags = ONE_OF(open_flags);
    printf(" %o", flags);
    release(slot);
    slot->fd = open(path, flags, 0644);
    slot->path = path;
    slot->writes = flags != O_RDONLY;
    struct stat status;
    if (shown_loosely(slot->fd < 0 ? -1 : 0) == 0 && fstat(slot->fd, &status) == 0 &&
        S_ISDIR(status.st_mode))
        release(slot);
}

static void do_close(void)
{
    release(some_slot());
}

static void write_to(int fd)
{
    size_t len = some_size();
    shown(write(fd, some_bytes(len), len));
}

static void do_write(void)
{
    write_to(some_slot()->fd);
}

static void do_pwrite(void)
{
    int fd = some_slot()->fd;
    size_t len = some_size();
    off_t offset = some_size();
    shown(pwrite(fd, some_bytes(len), len, offset));
}

static void write_by_name(int flags)
{
    int fd = open(some_path(), O_WRONLY | O_CREAT | flags, 0644);
    if (shown_loosely(fd < 0 ? -1 : 0) < 0)
        return;
    write_to(fd);
    close(fd);
}

static void do_append(void)
{
    write_by_name(O_APPEND);
}

static void do_replace(void)
{
    write_by_name(O_TRUNC);
}

static void do_read(void)
{
    show_content(some_slot()->fd);
}

static void read_by_name(const char *path)
{
    int fd = open(path, O_RDONLY);
    if (shown(fd < 0 ? -1 : 0) < 0)
        return;
    show_content(fd);
    close(fd);
}

static void do_cat(void)
{
    read_by_name(some_path());
}

static void do_seek_end(void)
{
    shown(lseek(some_slot()->fd, 0, SEEK_END));
}

static void do_truncate(void)
{
    const char *path = some_path();
    shown_loosely(truncate(path, some_size()));
}

static void do_ftruncate(void)
{
    int fd = some_slot()->fd;
    shown(ftruncate(fd, some_size()));
}

static void jump_back(int number)
{
    siglongjmp(on_fault, 1); /* NOLINT(cert-msc54-cpp,cert-sig30-c,bugprone-signal-handler) */
}

/* The mapping stays until the file is closed. What lies past a file's end in its last page is not
 * defined, so only the file's own bytes are touched. */
static void do_mmap(void)
{
    struct slot *slot = some_slot();
    size_t offset = some_size();
    struct stat status;
    if (shown(fstat(slot->fd, &status)) < 0 || (!slot->writes && avoids("early-mapping")) ||
        (fcntl(slot->fd, F_GETFL) & O_APPEND && avoids("appending-mapping")))
        return;
    if (!slot->map)
        slot->map =
            mmap(NULL, REACH, PROT_READ | (slot->writes ? PROT_WRITE : 0), MAP_SHARED, slot->fd, 0);
    size_t size = status.st_size < REACH ? (size_t)status.st_size : REACH;
    if (shown(slot->map == MAP_FAILED ? -1 : (long)size) < 0) {
        slot->map = NULL;
    } else if (sigsetjmp(on_fault, 1)) {
        printf(" SIGBUS");
    } else {
        if (slot->writes && size > 0)
            slot->map[offset % size] = (char)('A' + offset % 26);
        show_bytes(slot->map, size);
    }
}

static bool is_same_file(const char *path, int dir, const char *other)
{
    struct stat one, two;
    return lstat(path, &one) == 0 &&
           fstatat(dir, other, &two, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0 &&
           one.st_ino == two.st_ino && one.st_dev == two.st_dev;
}

/* Whether PATH is a file or folder that was there before the box, as its type says. */
static bool is_prepared(const char *path, bool is_folder)
{
    for (size_t i = 0; i < COUNT(prepared); i++)
        if ((i == 0) == is_folder && is_same_file(path, prepared_fds[i], ""))
            return true;
    return false;
}

static void link_to(const char *from, const char *to)
{
    if (shown_loosely(link(from, to)) == 0 && avoids("link-locks"))
        may_lock = false;
}

static void do_link(void)
{
    const char *from = some_path(), *to = some_path();
    if (!(avoids("layer-link") && is_prepared(from, false)))
        link_to(from, to);
}

static void do_symlink(void)
{
    const char *target = some_path();
    shown(symlink(target, some_path()));
}

static void do_rename(void)
{
    const char *from = some_path(), *to = some_path();
    if (!(avoids("layer-rename") && is_prepared(from, true)) &&
        !(avoids("rename-to-itself") && is_same_file(from, AT_FDCWD, to)))
        shown_loosely(rename(from, to));
}

static mode_t some_mode(void)
{
    static const mode_t modes[] = { 0644, 0755, 0755, 0700, 0600, 0555, 0444, 0200, 0 };
    mode_t mode = ONE_OF(modes);
    printf(" %o", mode);
    return mode;
}

static void do_chmod(void)
{
    const char *path = some_path();
    shown(chmod(path, some_mode()));
}

static void do_fchmod(void)
{
    const struct slot *slot = some_slot();
    mode_t mode = some_mode();
    if (!avoids("removed-chmod") || slot->fd < 0 || slot->writes ||
        is_same_file(slot->path, slot->fd, ""))
        shown(fchmod(slot->fd, mode));
}

static void do_unlink(void)
{
    shown_loosely(unlink(some_path()));
}

static void do_mkdir(void)
{
    shown(mkdir(some_path(), 0755));
}

static void do_rmdir(void)
{
    shown_loosely(rmdir(some_path()));
}

static void do_stat(void)
{
    struct stat status;
    show_status(lstat(some_path(), &status), &status);
}

static void do_fstat(void)
{
    struct stat status;
    show_status(fstat(some_slot()->fd, &status), &status);
}

static void do_flock(void)
{
    static const int kinds[] = { LOCK_SH, LOCK_EX, LOCK_EX, LOCK_UN };
    const struct slot *slot = some_slot();
    int kind = ONE_OF(kinds);
    printf(" %d", kind);
    if (may_lock)
        shown(flock(slot->fd, kind | LOCK_NB));
}

/* A lock of the open file conflicts with one of the process, so one process can try both. */
static void do_lock_range(void)
{
    static const short kinds[] = { F_RDLCK, F_WRLCK, F_WRLCK, F_UNLCK };
    static const int owners[] = { F_OFD_SETLK, F_SETLK };
    const struct slot *slot = some_slot();
    int owner = ONE_OF(owners);
    struct flock range = { .l_type = ONE_OF(kinds) };
    range.l_start = some_size();
    range.l_len = some_size();
    printf(" %d %d", owner, range.l_type);
    if (may_lock)
        shown(fcntl(slot->fd, owner, &range));
}

static const struct {
    const char *name;
    void (*run)(void);
    unsigned weight;
} operations[] = {
    { "open", do_open, 6 },           { "close", do_close, 1 },
    { "write", do_write, 3 },         { "pwrite", do_pwrite, 2 },
    { "append", do_append, 3 },       { "replace", do_replace, 1 },
    { "read", do_read, 3 },           { "cat", do_cat, 3 },
    { "seek-end", do_seek_end, 1 },   { "truncate", do_truncate, 1 },
    { "ftruncate", do_ftruncate, 1 }, { "mmap", do_mmap, 4 },
    { "link", do_link, 4 },           { "symlink", do_symlink, 1 },
    { "rename", do_rename, 3 },       { "chmod", do_chmod, 1 },
    { "fchmod", do_fchmod, 1 },       { "unlink", do_unlink, 3 },
    { "mkdir", do_mkdir, 1 },         { "rmdir", do_rmdir, 1 },
    { "stat", do_stat, 2 },           { "fstat", do_fstat, 2 },
    { "flock", do_flock, 2 },         { "lock-range", do_lock_range, 2 },
};

static void step(void)
{
    size_t chosen;
    do
        chosen = below(COUNT(operations));
    while (below(6) >= operations[chosen].weight);
    printf("%s", operations[chosen].name);
    operations[chosen].run();
    printf("\n");
}

/* Shows what a folder holds, and leaves all of it readable. */
static void show_tree(const char *folder) /* NOLINT(misc-no-recursion) */
{
    struct dirent **names = NULL;
    int count = scandir(folder, &names, NULL, alphasort);
    for (int i = 0; i < count; free(names[i++])) {
        char path[512], target[32] = "";
        struct stat status = { 0 };
        if (names[i]->d_name[0] == '.')
            continue;
        snprintf(path, sizeof path, "%s/%s", folder, names[i]->d_name);
        printf("tree %s", path);
        show_status(lstat(path, &status), &status);
        mode_t needed = S_ISDIR(status.st_mode) ? S_IRWXU : S_IRUSR;
        if ((status.st_mode & needed) != needed)
            shown(chmod(path, status.st_mode | needed));
        if (S_ISREG(status.st_mode))
            read_by_name(path);
        printf(" %s\n", readlink(path, target, sizeof target - 1) < 0 ? "" : target);
        if (S_ISDIR(status.st_mode))
            show_tree(path);
    }
    free(names);
}

static void prepare(void)
{
    shown(mkdir(prepared[0], 0755));
    for (size_t i = 1; i < COUNT(prepared); i++) {
        int fd = open(prepared[i], O_WRONLY | O_CREAT, 0644);
        write_to(fd);
        close(fd);
    }
    printf("\n");
}

static void run(void)
{
    /* Only where it is needed, because a file that is held open stays in every cache. */
    for (size_t i = 0; i < COUNT(prepared); i++)
        prepared_fds[i] = avoids("layer-rename") ? open(prepared[i], O_PATH) : -1;
    for (size_t i = 0; i < SLOTS; i++)
        slots[i] = (struct slot){ .fd = -1 };
    may_lock = true;
    /* Chance alone seldom has one file open by two names. */
    if (below(2) && close(creat("b", 0644)) == 0) {
        printf("link b c");
        link_to("b", "c");
        printf("\n");
    }
    for (size_t i = 0; i < SLOTS; i++) {
        printf("open");
        do_open();
        printf("\n");
    }
    for (int i = 0; i < STEPS; i++)
        step();
    for (size_t i = 0; i < SLOTS; i++)
        release(&slots[i]);
    for (size_t i = 0; i < COUNT(prepared); i++)
        release(&(struct slot){ prepared_fds[i] });
    show_tree(".");
}

int main(int argc, char **argv)
{
    if (argc < 5)
        return 2;
    bool prepares = strcmp(argv[1], "prepare") == 0;
    long first = strtol(argv[3], NULL, 10), count = strtol(argv[4], NULL, 10);
    known_differences = argv + 5;
    umask(022);
    signal(SIGBUS, jump_back);
    mkdir(argv[2], 0755);
    int top = open(argv[2], O_RDONLY | O_DIRECTORY);
    for (long seed = first; seed < first + count; seed++) {
        char name[24];
        snprintf(name, sizeof name, "%ld", seed);
        if (fchdir(top) < 0 || (prepares && mkdir(name, 0755) < 0) || chdir(name) < 0) {
            perror(name);
            return 1;
        }
        memcpy(state, &(uint64_t){ (uint64_t)seed * 0x9e3779b97f4a7c15 >> 16 }, sizeof state);
        printf("sequence %ld\n", seed);
        (prepares ? prepare : run)();
    }
    return 0;
}
