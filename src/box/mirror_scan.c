/* Scans the box's folders for one round of the mirror. The folders may change meanwhile: a file
 * that disappears during the scan is left to the next round. */
#include "box/mirror_internal.h"
#include "lib/base/error.h"
#include "lib/base/folder.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>

void known_free(struct known_file *known)
{
    for (size_t i = 0; i < known->count; i++)
        known_free(&known->children[i]);
    free(known->children);
    free(known->name);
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

int scan_for_changes(struct mirror *mirror, int folder, struct known_file *known)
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

int scan_for_removals(struct mirror *mirror, int unused, struct known_file *known)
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
