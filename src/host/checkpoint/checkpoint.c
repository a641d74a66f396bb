#include "host/checkpoint/checkpoint.h"

#include "host/diff/disk_use.h"
#include "lib/base/folder.h"
#include "lib/base/text.h"

#include <stdio.h>
#include <sys/param.h>
#include <sys/statvfs.h>

/* Twice the free space at which the monitor stops a box. */
#define FREE_SPACE_KEPT (1024 * MIB)
#define FREE_SHARE_KEPT 10
/* A job that keeps rewriting a large file must not fill the disk with checkpoints. */
#define UNASKED_TOTAL_MAX (2048 * MIB)
#define UNASKED_ROOM_MIN (16 * MIB)

void draft_close(struct draft *draft)
{
    review_close(&draft->review);
    checkpoints_free(&draft->all);
}

static uint64_t stored_size(int dir)
{
    AUTO_STRLIST struct strlist names = { 0 };
    uint64_t size = 0;
    struct stat status;
    folder_list(dir, &names);
    for (size_t i = 0; i < names.count; i++)
        if (fstatat(dir, names.items[i], &status, AT_SYMLINK_NOFOLLOW) == 0)
            size += (uint64_t)status.st_blocks * S_BLKSIZE;
    return size;
}

/* A checkpoint must never be what stops the box, and one that nobody asked for leaves most of the
 * room to the box. */
static uint64_t room_for(const struct draft *draft)
{
    uint64_t limit = draft->request.disk_limit, room = limit - MIN(limit, draft->used);
    struct statvfs disk;
    if (fstatvfs(draft->review.box->fd, &disk) == 0 && disk.f_blocks > 0) {
        uint64_t available = change_scan_room(draft->review.box);
        uint64_t kept = MIN(FREE_SPACE_KEPT, disk.f_blocks * disk.f_frsize / FREE_SHARE_KEPT);
        room = MIN(room, available - MIN(kept, available / 2));
    }
    if (draft->request.cause == CHECKPOINT_ASKED)
        return room - room / 8;
    uint64_t stored = stored_size(draft->review.contents.checkpoints);
    return MIN(room / 2, UNASKED_TOTAL_MAX - MIN(stored, UNASKED_TOTAL_MAX - UNASKED_ROOM_MIN));
}

static int count_files(struct checkpoints *all)
{
    AUTO_CHANGES struct changes sum = { 0 };
    TRY(checkpoints_compare(all, 0, all->count - 1, &sum));
    for (EACH_CHANGE(at, &sum))
        all->items[all->count - 1].files += change_is_shown(at);
    return 0;
}

int draft_begin(const struct state *state, const struct box *box,
                const struct checkpoint_request *request, struct draft *draft, struct error *err)
{
    draft->request = *request;
    return review_begin(state, box, &draft->review, err)
               ?: checkpoints_load(box->fd, &draft->all, err);
}

int draft_scan(struct draft *draft, struct error *err)
{
    struct review *review = &draft->review;
    struct checkpoints *all = &draft->all;
    const struct checkpoint last = all->items[all->count - 1];
    if (draft->request.disk_limit != UINT64_MAX)
        TRY(box_disk_use(review->box, &draft->used, err));
    TRY(change_scan_checkpoint(review->state, review->box, &review->origin, last.time,
                               room_for(draft), &review->contents, &review->scan, err));
    struct checkpoint *now = ARRAY_APPEND(all->items, all->count);
    if (!now)
        return fail_memory(err);
    *now = (struct checkpoint){
        .number = last.number + 1,
        .previous = last.number,
        .time = review->time,
        .is_timed = draft->request.cause == CHECKPOINT_TIMED,
        .label = strdup(draft->request.label ?: ""),
        .sync = review->origin.sync,
    };
    SWAP(now->changes, review->scan.changes);
    return now->label && count_files(all) == 0 ? 0 : fail_memory(err);
}

int draft_keep(struct draft *draft, struct error *err)
{
    const struct review *review = &draft->review;
    const struct checkpoint *now = &draft->all.items[draft->all.count - 1], *last = now - 1;
    int number = (int)now->number;
    if (draft->request.cause != CHECKPOINT_ASKED && now->changes.count == 0 &&
        now->sync == last->sync) {
        checkpoint_free(&draft->all.items[--draft->all.count]);
        return (int)last->number;
    }
    AUTO_CLOSE int dir = make_folders_beneath(review->box->fd, CHECKPOINTS_FOLDER, 0700);
    TRY(review_keep_pack(review, dir, err));
    TRY(checkpoint_save(dir, now, err));
    uint64_t limit = draft->request.disk_limit;
    if (now->is_timed)
        TRY(checkpoints_thin(dir, &draft->all, draft->used > limit / 2, err));
    return number;
}

int checkpoint_take(const struct state *state, const struct box *box,
                    const struct checkpoint_request *request, struct strlist *unheld,
                    struct error *err)
{
    AUTO(workspace_unlock) struct workspace_lock lock = WORKSPACE_LOCK_INIT;
    AUTO(draft_close) struct draft draft = DRAFT_INIT;
    AUTO_CHANGES struct changes sum = { 0 };
    TRY(workspace_lock(state, box, &lock, err));
    TRY(draft_begin(state, box, request, &draft, err) ?: draft_scan(&draft, err));
    for (size_t i = 1; unheld && i < draft.all.count; i++)
        if (changes_continue(&sum, &draft.all.items[i].changes) < 0)
            return fail_memory(err);
    for (EACH_CHANGE(at, &sum))
        if (at->omission)
            TRY(blocker_add(unheld, at->path,
                            at->omission == OMITTED_DISK
                                ? "the disk or --disk leaves no room for it"
                                : omission_text(at->omission),
                            err));
    return draft_keep(&draft, err);
}
