#include "host/checkpoint/pending.h"

#include "host/control/box_edit.h"
#include "host/control/control.h"
#include "host/tiers/tier.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/changeset/stored.h"

#include <sys/file.h>
#include <sys/param.h>
#include <sys/sendfile.h>

#define PENDING_FORMAT 1
/* A shorter list is quick to send. */
#define LENT_LIST_MIN (256 * KIB)

int edit_lock(const struct box *box, bool is_alone, struct error *err)
{
    AUTO_CLOSE int lock = create_beneath(box->fd, EDIT_LOCK, O_RDWR, 0600);
    if (lock < 0)
        return fail(err, lock, "cannot lock box %s: %m", box->name);
    /* The holder may be waiting for the box to start or stop, so a claimant must not wait. */
    int how = (is_alone ? LOCK_EX : LOCK_SH) | (box->lock < 0 ? 0 : LOCK_NB);
    if (TEMP_FAILURE_RETRY(flock(lock, how)) < 0)
        return fail(err, -EBUSY, "another command is at work on box %s; try again", box->name);
    return take_fd(&lock);
}

void box_pause_end(struct box_pause *pause)
{
    close_fd(&pause->monitor);
    close_fd(&pause->lock);
}

int box_pause_locked(const struct box *box, int *monitor, struct error *err)
{
    int result = control_pause(box, err);
    *monitor = result < 0 ? -1 : result;
    if (result >= 0 || result == -ESRCH || result == -EPIPE)
        return 0;
    return fail_within(err, "cannot hold box %s still", box->name);
}

/* A full disk must not stop a diff, and leaves no sync to wait for. */
int box_pause(const struct box *box, struct box_pause *pause, struct error *err)
{
    TRY(pending_settle(box, err));
    pause->lock = edit_lock(box, false, err);
    return box_pause_locked(box, &pause->monitor, err);
}

int pending_open(const struct box *box, struct error *err)
{
    int list = create_beneath(box->fd, EDITS_FILE, O_RDWR | O_TRUNC, 0600);
    return list < 0 ? fail(err, list, "cannot write in the folder of box %s: %m", box->name) : list;
}

static void add_to_sum(void *sum, const char *bytes, size_t len, uint64_t offset)
{
    *(uint64_t *)sum = edit_sum(*(uint64_t *)sum, bytes, len);
}

static int describe(const struct contents *contents, const struct version *version,
                    struct edit_side *side)
{
    *side = (struct edit_side){ version ? version->mode : EDIT_ANYTHING };
    if (!version || !version_has_content(version))
        return 0;
    *side = (struct edit_side){ version->mode, version->size, EDIT_SUM_START };
    return contents_scan(contents, version, add_to_sum, &side->sum);
}

int pending_put(int list, const struct contents *contents, const struct change *step,
                bool is_checked, struct error *err)
{
    const char *path = step->path;
    const struct version *before = is_checked ? &step->before : NULL, *after = &step->after;
    /* Git distrusts the entries of an index that are not older than it, so it keeps its time. Any
     * other file gets a new one, so that build tools notice it. */
    bool is_index = !path_is_plain(path) && text_ends_with(path, "/index");
    struct edit edit = { path, .mtime = is_index ? after->mtime : 0 };
    int result = describe(contents, before, &edit.before)
                     ?: describe(contents, after, &edit.after) ?: edit_put(list, &edit);
    if (result == 0 && version_has_content(after))
        result = contents_send(contents, after, list);
    if (result == -EBADMSG)
        return fail_at(err, result, path, "is damaged in the state folder, so nothing was written");
    return result < 0 ? fail_at(err, result, path, "cannot be prepared in the state folder") : 0;
}

int pending_describe_file(int fd, struct edit_side *side)
{
    char chunk[64 * KIB];
    struct stat status;
    TRY(fstat(fd, &status) < 0 || lseek(fd, 0, SEEK_SET) < 0 ? last_errno() : 0);
    TRY(S_ISREG(status.st_mode) ? 0 : -EINVAL);
    *side =
        (struct edit_side){ version_of(&status).mode, (uint64_t)status.st_size, EDIT_SUM_START };
    for (uint64_t left = side->size, len; left > 0; left -= len) {
        len = MIN(sizeof chunk, left);
        TRY(fd_read_exactly(fd, chunk, len));
        side->sum = edit_sum(side->sum, chunk, len);
    }
    return 0;
}

static int append_file(int list, int fd, uint64_t size)
{
    for (off_t at = 0; (uint64_t)at < size;) {
        ssize_t sent = TEMP_FAILURE_RETRY(sendfile(list, fd, &at, size - (uint64_t)at));
        if (sent <= 0)
            return sent < 0 ? last_errno() : -EPIPE;
    }
    /* Starts the writing that pending_commit waits for. */
    sync_file_range(list, 0, 0, SYNC_FILE_RANGE_WRITE);
    return 0;
}

int pending_put_file(int list, struct edit *edit, int fd, struct error *err)
{
    int result = fd < 0 ? fd : pending_describe_file(fd, &edit->after) ?: edit_put(list, edit) ?: append_file(list, fd, edit->after.size);
    return result < 0 ? fail_at(err, result, edit->path, "cannot be prepared in the state folder")
                      : 0;
}

int pending_commit(const struct box *box, int list, uint32_t sync, struct error *err)
{
    int result = edit_put_end(list) ?: fsync(list) < 0 ? last_errno() : 0;
    if (result < 0)
        return fail(err, result, "cannot write in the folder of box %s: %m", box->name);
    AUTO_BUF struct buf bytes = stored_begin(PENDING_FORMAT);
    buf_put_u32(&bytes, sync);
    return stored_write(box->fd, PENDING_FILE, &bytes, SURVIVES_POWER_LOSS, err);
}

static int read_pending(const struct box *box, uint32_t *sync, struct error *err)
{
    AUTO_BUF struct buf bytes = { 0 };
    struct reader fields;
    TRY(stored_read(box->fd, PENDING_FILE, PENDING_FORMAT, &bytes, &fields, err));
    *sync = reader_u32(&fields);
    return stored_finish(&fields, PENDING_FILE, err);
}

bool box_runs_in_guest(const struct box *box)
{
    const struct tier *tier;
    return box->lock < 0 && tier_find(box->tier, &tier, NULL) == 0 && tier->is_machine;
}

/* The host's copy of a guest's files lags. A pause waits until it has caught up. */
static int await_guest(const struct box *box, struct error *err)
{
    if (!box_runs_in_guest(box))
        return 0;
    AUTO_CLOSE int pause = control_pause(box, err);
    return pause < 0 ? pause : 0;
}

/* A running box reads a long list faster from its read-only folder of objects than from its link.
 * Each list gets a new name there, because the box's mount remembers files that have been removed.
 */
static int hand_over(struct box *box, int list, int copy, bool finishes, struct error *err)
{
    struct edit_place place = { box_inner_path(box), copy };
    struct stat status;
    if (fstat(list, &status) < 0)
        return fail(err, -errno, "cannot read in the folder of box %s: %m", box->name);
    char outer[100], inner[100];
    const uintmax_t inode = status.st_ino, time = (uintmax_t)version_of(&status).mtime;
    snprintf(outer, sizeof outer, LENT_FOLDER "/" EDITS_FILE "-%jx-%jx", inode, time);
    snprintf(inner, sizeof inner, LENT_IN_BOX "/%s", path_name(outer));
    /* First, so that the editor of a killed command has either begun or finds no list. */
    unlinkat(box->fd, outer, 0);
    if (!finishes && box->lock < 0 && !box_runs_in_guest(box) &&
        (uint64_t)status.st_size >= LENT_LIST_MIN && fchmod(list, 0644) == 0 &&
        linkat(box->fd, EDITS_FILE, box->fd, outer, 0) == 0)
        place.lent = inner;
    int result = box_edit(box, &place, list, finishes, err);
    unlinkat(box->fd, outer, 0);
    return result;
}

/* The list is emptied, because the mount of a box that was lent it would keep it on the disk. */
static void drop_list(const struct box *box)
{
    if (unlinkat(box->fd, PENDING_FILE, 0) < 0)
        return;
    int emptied = open_beneath(box->fd, EDITS_FILE, O_WRONLY | O_TRUNC);
    close_fd(&emptied);
    unlinkat(box->fd, EDITS_FILE, 0);
}

static int perform(struct box *box, bool finishes, struct error *err)
{
    uint32_t sync;
    TRY(read_pending(box, &sync, err));
    AUTO_CLOSE int list = open_beneath(box->fd, EDITS_FILE, O_RDONLY);
    AUTO_CLOSE int copy = open_beneath(box->fd, COPY_FOLDER, O_PATH | O_DIRECTORY);
    if (list < 0 || copy < 0)
        return fail(err, list < 0 ? list : copy, "cannot open the files of box %s: %m", box->name);
    int result = hand_over(box, list, copy, finishes, err);
    if (result < 0 && result != -EEXIST)
        return fail_advising(err, "`cordon diff %s` tries to finish it", box->name);
    if (result == 0 && await_guest(box, err) < 0)
        return box_is_running(box) ? error_code(err->code) : perform(box, true, err);
    if (result == 0)
        TRY(origin_switch(box->fd, sync, err));
    drop_list(box);
    return result;
}

int pending_perform(struct box *box, struct error *err)
{
    return perform(box, false, err);
}

int pending_settle(const struct box *box, struct error *err)
{
    if (!box_has_pending_edits(box))
        return 0;
    AUTO_CLOSE int lock = edit_lock(box, true, err);
    if (lock < 0 || !box_has_pending_edits(box))
        return lock < 0 ? lock : 0;
    /* A copy, so that a claim which the edits need ends with them. */
    struct box same = *box;
    int result = perform(&same, true, err);
    if (box->lock < 0)
        close_fd(&same.lock);
    if (result == 0)
        say("finished a sync or rewind of box %s that had been interrupted", box->name);
    return result == -EEXIST ? 0 : result;
}
