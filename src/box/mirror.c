/* The box's folders may change while they are scanned: a file that disappears during the scan is
 * left to the next round. */
#include "box/mirror.h"

#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/folder.h"
#include "lib/base/units.h"
#include "lib/wire/mirror_output.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

/* The pause between rounds: PAUSE_MS, or PAUSE_FACTOR times the last round if that is longer. */
#define PAUSE_MS 2000
#define PAUSE_FACTOR 4

/* What the host was last told about one file or folder. */
struct known_file {
    char *name;
    mode_t mode;
    uint64_t inode; /* 0 if it must be sent again */
    int64_t changed;
    bool is_gone;
    struct known_file *children; /* sorted by name */
    size_t count;
};

struct mirror_root {
    int fd;
    struct known_file known;
};

struct mirror {
    struct mirror_output out;
    struct mirror_root *roots;
    size_t root_count;
    bool has_baseline;
    /* The records that lead to the current folder. Each is sent only when a file below it
     * changes. */
    struct mirror_record parents[MIRROR_DEPTH_MAX + 1];
    size_t depth;
    size_t announced;
};

static void known_free(struct known_file *known)
{
    for (size_t i = 0; i < known->count; i++)
        known_free(&known->children[i]);
    free(known->children);
    free(known->name);
}

void mirror_free(struct mirror **owned)
{
    struct mirror *mirror = take_ptr(owned);
    if (!mirror)
        return;
    for (size_t i = 0; i < mirror->root_count; i++) {
        close_fd(&mirror->roots[i].fd);
        known_free(&mirror->roots[i].known);
    }
    close_fd(&mirror->out.fd);
    buf_free(&mirror->out.queued);
    free(mirror->roots);
    free(mirror);
}

/* Sends any unsent `parents`, then RECORD unless it is NULL. */
static int mirror_send(struct mirror *mirror, const struct mirror_record *record)
{
    while (mirror->announced < mirror->depth)
        TRY(mirror_put(&mirror->out, mirror->parents[mirror->announced++]));
    return record ? mirror_put(&mirror->out, *record) : 0;
}

static void mirror_enter(struct mirror *mirror, const struct mirror_record *step)
{
    mirror->parents[mirror->depth++] = *step;
}

static int mirror_leave(struct mirror *mirror)
{
    bool was_announced = mirror->announced == mirror->depth--;
    mirror->announced = MIN(mirror->announced, mirror->depth);
    return was_announced && mirror->depth > 0
               ? mirror_put(&mirror->out, (struct mirror_record){ MIRROR_LEAVE })
               : 0;
}

static int by_name(const void *one, const void *other)
{
    return strcmp(((const struct known_file *)one)->name, ((const struct known_file *)other)->name);
}

static int64_t nanoseconds(struct statx_timestamp time)
{
    return MIN(MAX(time.tv_sec, 0), INT64_MAX / NANOSECONDS_PER_SECOND - 1) *
               NANOSECONDS_PER_SECOND +
           time.tv_nsec;
}

/* A file's times move in ticks, so one that changed in this tick could change again unnoticed. */
static bool changed_before_this_tick(const struct statx *status)
{
    struct timespec tick;
    clock_gettime(CLOCK_REALTIME_COARSE, &tick);
    return nanoseconds(status->stx_ctime) != tick.tv_sec * NANOSECONDS_PER_SECOND + tick.tv_nsec;
}

/* send_file and send_link give 1 if they sent the file, and 0 if it has gone. */
static int send_file(struct mirror *mirror, int folder, const char *name)
{
    AUTO_CLOSE int fd = open_beneath(folder, name, O_RDONLY | O_NONBLOCK);
    struct stat opened;
    if (fd < 0 || fstat(fd, &opened) < 0 || !S_ISREG(opened.st_mode))
        return fd == -ENOMEM ? fd : 0;
    /* A write through a mapping moves the file's time only if its page had been written out. */
    sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE);
    TRY(mirror_send(mirror, NULL));
    TRY(mirror_put_file(&mirror->out, name, fd, &opened));
    return 1;
}

static int send_link(struct mirror *mirror, int folder, const char *name)
{
    char target[PATH_MAX + 1] = { 0 };
    ssize_t len = readlinkat(folder, name, target, PATH_MAX);
    if (len <= 0)
        return 0;
    TRY(mirror_send(mirror,
                    &(struct mirror_record){ MIRROR_LINK, name, .data = target, (size_t)len + 1 }));
    return 1;
}

static int scan_leaf(struct mirror *mirror, int folder, struct known_file *known,
                     const struct statx *status)
{
    if (known->inode == status->stx_ino && known->changed == nanoseconds(status->stx_ctime))
        return 0;
    bool is_final = changed_before_this_tick(status);
    int sent = !mirror->has_baseline       ? 1
               : S_ISLNK(status->stx_mode) ? send_link(mirror, folder, known->name)
                                           : send_file(mirror, folder, known->name);
    TRY(sent);
    known->inode = sent && is_final ? status->stx_ino : 0;
    known->changed = nanoseconds(status->stx_ctime);
    if (sent)
        known->mode = status->stx_mode;
    while (sent && known->count > 0)
        known_free(&known->children[--known->count]);
    return 0;
}

static int scan_for_changes(struct mirror *mirror, int folder, struct known_file *known);

static int scan_folder(struct mirror *mirror, int parent, struct known_file *known,
                       const struct statx *status)
{
    AUTO_CLOSE int folder = open_beneath(parent, known->name, O_PATH | O_DIRECTORY);
    if (folder < 0 || mirror->depth == COUNT(mirror->parents))
        return 0;
    mirror_enter(mirror, &(struct mirror_record){ MIRROR_ENTER, known->name, status->stx_mode });
    if (mirror->has_baseline && known->mode != status->stx_mode)
        TRY(mirror_send(mirror, NULL));
    known->mode = status->stx_mode;
    known->inode = 0;
    TRY(scan_for_changes(mirror, folder, known));
    return mirror_leave(mirror);
}

/* The first SORTED of PARENT's children are those of earlier rounds. */
static int scan_entry(struct mirror *mirror, int folder, struct known_file *parent, size_t sorted,
                      char *name)
{
    struct statx status;
    if (statx(folder, name, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &status) < 0)
        return errno == ENOENT ? 0 : last_errno();
    if (!S_ISDIR(status.stx_mode) && !S_ISREG(status.stx_mode) && !S_ISLNK(status.stx_mode))
        return 0;
    const struct known_file key = { name };
    struct known_file *known =
        sorted ? bsearch(&key, parent->children, sorted, sizeof key, by_name) : NULL;
    if (!known &&
        (!(known = ARRAY_APPEND(parent->children, parent->count)) || !(known->name = strdup(name))))
        return -ENOMEM;
    known->is_gone = false;
    /* A mount is read-only, or else a root of its own. */
    if (status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
        return 0;
    return S_ISDIR(status.stx_mode) ? scan_folder(mirror, folder, known, &status)
                                    : scan_leaf(mirror, folder, known, &status);
}

static int scan_for_changes(struct mirror *mirror, int folder, struct known_file *known)
{
    AUTO_STRLIST struct strlist names = { 0 };
    int result = folder_list(folder, &names);
    if (result < 0)
        return result == -ENOENT ? 0 : result;
    size_t sorted = known->count;
    for (size_t i = 0; i < sorted; i++)
        known->children[i].is_gone = true;
    for (size_t i = 0; i < names.count; i++)
        TRY(scan_entry(mirror, folder, known, sorted, names.items[i]));
    if (known->count > sorted)
        qsort(known->children, known->count, sizeof *known, by_name);
    return 0;
}

static int scan_for_removals(struct mirror *mirror, int unused, struct known_file *known)
{
    size_t kept = 0;
    for (size_t i = 0; i < known->count; i++) {
        struct known_file *child = &known->children[i];
        if (child->is_gone) {
            TRY(mirror_send(mirror, &(struct mirror_record){ MIRROR_REMOVE, child->name }));
            known_free(child);
            continue;
        }
        if (child->count > 0) {
            mirror_enter(mirror, &(struct mirror_record){ MIRROR_ENTER, child->name,
                                                          (uint16_t)child->mode });
            TRY(scan_for_removals(mirror, unused, child));
            TRY(mirror_leave(mirror));
        }
        known->children[kept++] = *child;
    }
    known->count = kept;
    return 0;
}

static int for_each_root(struct mirror *mirror,
                         int (*pass)(struct mirror *, int, struct known_file *))
{
    for (size_t i = 0; i < mirror->root_count; i++) {
        mirror_enter(mirror, &(struct mirror_record){ MIRROR_ROOT, .number = i });
        TRY(pass(mirror, mirror->roots[i].fd, &mirror->roots[i].known));
        TRY(mirror_leave(mirror));
    }
    return 0;
}

/* Removals come last, so that a round which is cut short loses no file that was only moved. */
static int send_round(struct mirror *mirror, size_t requests)
{
    TRY(for_each_root(mirror, scan_for_changes));
    TRY(for_each_root(mirror, scan_for_removals));
    while (requests-- > 0)
        TRY(mirror_put(&mirror->out, (struct mirror_record){ MIRROR_DONE }));
    return mirror_flush(&mirror->out);
}

int mirror_new(const struct strlist *paths, struct mirror **made, int *socket, struct error *err)
{
    struct mirror *mirror = *made = calloc(1, sizeof *mirror);
    if (!mirror)
        return fail_memory(err);
    mirror->out = (struct mirror_output){ .fd = -1, .room = UINT64_MAX };
    for (size_t i = 0; i < paths->count; i++) {
        struct mirror_root *root = ARRAY_APPEND(mirror->roots, mirror->root_count);
        if (!root || (root->fd = open(paths->items[i], O_PATH | O_CLOEXEC)) < 0)
            return fail(err, -errno, "cannot open %s: %m", paths->items[i]);
    }
    int result = fd_pair(&mirror->out.fd, socket) ?: for_each_root(mirror, scan_for_changes);
    mirror->has_baseline = true;
    return result < 0 ? fail(err, result, "cannot list the box's files: %m") : 0;
}

int mirror_serve(struct mirror *mirror, struct error *err)
{
    signal(SIGPIPE, SIG_IGN);
    for (uint64_t took = 0;;) {
        char requests[64];
        struct pollfd waited = { .fd = mirror->out.fd, .events = POLLIN };
        bool was_asked = poll(&waited, 1, (int)MAX(PAUSE_MS, took * PAUSE_FACTOR)) > 0;
        ssize_t count = was_asked ? read(mirror->out.fd, requests, sizeof requests) : 0;
        if (was_asked && count <= 0)
            return 0;
        uint64_t began = monotonic_milliseconds();
        int result = send_round(mirror, (size_t)count);
        if (result < 0)
            return fail(err, result, "cannot send the box's changes: %m");
        took = monotonic_milliseconds() - began;
    }
}
