/* Lists the user's files as edits, which the box or a confined program then makes. */
#include "host/apply/journal.h"
#include "host/approvals/grants.h"
#include "host/checkpoint/checkpoint.h"
#include "host/checkpoint/pending.h"
#include "host/config/policy_sources.h"
#include "host/control/box_edit.h"
#include "host/control/job.h"
#include "host/copy/transfer.h"
#include "host/diff/change_scan.h"
#include "host/snapshot/search.h"
#include "lib/base/copy.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/base/work_tree.h"
#include "lib/link/mirror.h"

#include <limits.h>
#include <sys/param.h>

struct upload {
    struct transfer *transfer;
    char *source;          /* with links resolved */
    char *target;          /* relative to the place of the edits */
    struct strlist hidden; /* relative to the source; sorted */
    struct strlist layers; /* in a stopped box's workspace */
    int list;
    uint64_t room;
    size_t entries;
};

static void upload_free(struct upload *self)
{
    free(self->source);
    free(self->target);
    strlist_free(&self->hidden);
    strlist_free(&self->layers);
    close_fd(&self->list);
}

static int hide_if_in_source(struct upload *self, const char *path, struct error *err)
{
    const char *inner = path ? path_within(path, self->source) : NULL;
    return inner && inner[0] && strlist_add(&self->hidden, inner) < 0 ? fail_memory(err) : 0;
}

/* What a hidden link leads to is hidden too. */
static int on_hidden(void *context, const struct finding *finding, struct error *err)
{
    struct upload *self = context;
    if (finding->is_unreadable)
        return 0;
    AUTO_FREE char *target = file_resolve(self->source, finding->path);
    return strlist_add(&self->hidden, finding->path) < 0 ? fail_memory(err)
                                                         : hide_if_in_source(self, target, err);
}

static int add_withheld(struct upload *self, struct error *err)
{
    const struct box *box = self->transfer->box;
    AUTO(origin_free) struct origin origin = { 0 };
    TRY(origin_load(box->fd, &origin, err));
    for (EACH_CHANGE(at, &origin.withheld)) {
        AUTO_FREE char *whole = path_join(box->workspace, at->path);
        TRY(whole ? hide_if_in_source(self, whole, err) : fail_memory(err));
    }
    return 0;
}

/* What the user named is copied. What only comes along in a folder is hidden as at a box's start.
 * Outside the workspace, a pattern counts both from the root and from the top of that work tree. */
static int find_hidden(struct upload *self, int folder, struct error *err)
{
    const struct transfer *transfer = self->transfer;
    AUTO(policy_free) struct policy policy = { 0 };
    AUTO(hiding_free) struct hiding hiding = { 0 };
    AUTO_FREE char *top = work_tree_around(self->source);
    const char *inner = path_within(self->source, transfer->box->workspace);
    TRY(policy_restore(transfer->state, transfer->box, &(struct policy_flags){ 0 }, &policy, err));
    if (!top || hiding_init(&hiding, &policy.hide, inner ? &policy.show : NULL, true) < 0)
        return fail_memory(err);
    const char *const prefixes[] = { inner ?: self->source + 1,
                                     inner ? NULL : path_within(self->source, top) };
    for (size_t i = 0; i < COUNT(prefixes) && prefixes[i]; i++)
        TRY(search_run(&(struct search){ &hiding, folder, self->source, prefixes[i], true, NULL,
                                         on_hidden, self },
                       err));
    TRY(add_withheld(self, err));
    strlist_sort(&self->hidden);
    return 0;
}

static int put_content(int list, int dir, const char *name, const struct edit *edit)
{
    char target[PATH_MAX];
    if (S_ISLNK(edit->after.mode))
        return readlinkat(dir, name, target, sizeof target) == (ssize_t)edit->after.size
                   ? fd_write_all(list, target, edit->after.size)
                   : -ESTALE;
    AUTO_CLOSE int file = open_beneath(dir, name, O_RDONLY | O_NONBLOCK);
    off_t start = lseek(list, 0, SEEK_CUR);
    TRY(file < 0 ? file : copy_range(file, list, (uint64_t)start, edit->after.size));
    return lseek(list, (off_t)edit->after.size, SEEK_CUR) < 0 ? last_errno() : 0;
}

/* A layer's files lie in the user's folder and the box's, and only a running box joins the two. */
static int check_limits(struct upload *self, const struct edit *edit, struct error *err)
{
    struct transfer *transfer = self->transfer;
    for (size_t i = 0; i < self->layers.count; i++)
        if (self->layers.items[i][0] && path_within(edit->path, self->layers.items[i]))
            return fail_at(err, -EINVAL, self->layers.items[i],
                           "is a large ignored folder, which only a running box can write; start "
                           "the box first");
    transfer->files += !S_ISDIR(edit->after.mode);
    transfer->bytes += edit->after.size;
    if (++self->entries > COPY_ENTRIES_MAX || transfer->bytes > TREE_SIZE_MAX)
        return fail(err, -E2BIG, "%s is past the limit of %d files or %s", self->source,
                    COPY_ENTRIES_MAX, format_size(TREE_SIZE_MAX).text);
    /* The list is kept here, and again in a running box, until the files are written. */
    if (3 * transfer->bytes > self->room)
        return fail(err, -ENOSPC, "cannot copy %s: %m", self->source);
    progress("copying: %zu files", transfer->files);
    return 0;
}

static int put_entry(struct upload *self, int dir, const char *name, const char *path,
                     struct error *err);

static int put_folder(struct upload *self, int dir, const char *name, const char *path,
                      struct error *err)
{
    AUTO_CLOSE int folder = open_beneath(dir, name, O_RDONLY | O_DIRECTORY);
    AUTO_STRLIST struct strlist names = { 0 };
    int result = folder < 0 ? folder : folder_list(folder, &names);
    if (result < 0)
        return fail_at(err, result, path[0] ? path : self->source, "cannot be read");
    TRY(path[0] ? 0 : find_hidden(self, folder, err));
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = path_join(path, names.items[i]);
        TRY(inner ? put_entry(self, folder, names.items[i], inner, err) : fail_memory(err));
    }
    return 0;
}

static const char *why_left_out(const struct upload *self, const char *path)
{
    if (name_is_git(path_name(path), strlen(path_name(path))))
        return "git's own files may hold credentials";
    if (strlist_has_sorted(&self->hidden, path))
        return "it is hidden from boxes; name it by itself to copy it";
    return NULL;
}

/* PATH is that of NAME from the source on, and "" for the source itself. */
static int put_entry(struct upload *self, int dir, const char *name, const char *path,
                     struct error *err)
{
    const char *shown = path[0] ? path : self->source;
    struct stat status;
    if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_at(err, -errno, shown, "cannot be read");
    const char *why = why_left_out(self, path);
    if (why)
        return transfer_note(&self->transfer->left_out, path, why, err);
    bool is_folder = S_ISDIR(status.st_mode);
    if (!is_folder && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode)) {
        self->transfer->special++;
        return 0;
    }
    AUTO_FREE char *target = path_join(self->target, path);
    const struct edit edit = { target,
                               { EDIT_ANYTHING },
                               { status.st_mode, is_folder ? 0 : (uint64_t)status.st_size } };
    TRY(target ? check_limits(self, &edit, err) : fail_memory(err));
    int result = strlen(target) > CHANGE_PATH_MAX ? -ENAMETOOLONG
                 : target[0]                      ? edit_put(self->list, &edit)
                                                  : 0;
    if (result == 0 && !is_folder)
        result = put_content(self->list, dir, name, &edit);
    if (result < 0)
        return fail_at(err, result, shown, "cannot be copied");
    return is_folder ? put_folder(self, dir, name, path, err) : 0;
}

/* These two give 0 if the box has a folder at the destination, and otherwise -ENOENT, -ELOOP for a
 * link, or -ENOTDIR. */
static int probe_running(const struct transfer *transfer, struct error *err)
{
    AUTO_CLOSE int output = -1, errors = -1;
    AUTO_CLOSE int connection = transfer_ask_box(transfer, "folder", &output, &errors, err);
    TRY(connection);
    int code = control_await_exit(connection, err);
    if (code == 0 || code == ENOENT || code == ELOOP || code == ENOTDIR)
        return -code;
    return fail(err, -EIO, "box %s cannot reach %s", transfer->box->name, transfer->inner);
}

static int probe_stopped(const struct transfer *transfer)
{
    const struct stored_folder own = transfer_stored_folder(transfer);
    AUTO_CLOSE int top = open_beneath(transfer->box->fd, own.name, O_PATH | O_DIRECTORY);
    AUTO_CLOSE int fd = open_beneath(top, own.rest, O_PATH | O_DIRECTORY);
    return fd >= 0 ? 0 : fd == -ELOOP || fd == -ENOTDIR ? fd : -ENOENT;
}

/* As with `cp`, the copy goes into a folder that exists, and otherwise takes that name. */
static int choose_target(struct upload *self, int found, bool is_folder, struct error *err)
{
    struct transfer *transfer = self->transfer;
    bool wants_folder = text_ends_with(transfer->box_path, "/");
    if (found == -ELOOP)
        return fail(err, found, "in box %s, %s is a link or lies behind one; name where that leads",
                    transfer->box->name, transfer->inner);
    if (found == -ENOTDIR && (is_folder || wants_folder))
        return fail(err, found, "in box %s, %s is no folder", transfer->box->name, transfer->inner);
    TRY(found == -ENOENT || found == -ENOTDIR ? 0 : found);
    bool goes_inside =
        found == 0 ? !names_contents(transfer->host_path) : wants_folder && !is_folder;
    AUTO_FREE char *typed = without_final_slashes(transfer->host_path);
    AUTO_FREE char *inner =
        typed ? path_join(transfer->inner, goes_inside ? path_name(typed) : "") : NULL;
    SWAP(transfer->inner, inner);
    return transfer->inner ? 0 : fail_memory(err);
}

static int write_list(struct upload *self, struct error *err)
{
    const struct box *box = self->transfer->box;
    AUTO_FREE char *parent = path_parent(self->source);
    AUTO_CLOSE int dir = parent ? open_exactly(parent, O_PATH | O_DIRECTORY) : -ENOMEM;
    self->room = change_scan_room(box);
    self->list = openat(box->fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (self->list < 0)
        return fail(err, -errno, "cannot write in %s: %m", self->transfer->state->path);
    int result = put_entry(self, dir, path_name(self->source), "", err);
    progress_end();
    TRY(result);
    return edit_put_end(self->list) < 0 ? fail(err, -errno, "cannot list the files: %m") : 0;
}

/* Opens the folder of a stopped box that holds the destination. */
static int open_stored(struct upload *self, const struct stored_folder *own, struct error *err)
{
    AUTO_STRLIST struct strlist origins = { 0 };
    if (text_equal(own->name, COPY_FOLDER))
        TRY(transfer_layers(self->transfer->box, &self->layers, &origins, err));
    return box_own_folder(self->transfer->box, own->name, err);
}

/* The copy may replace the agent's work, which a rewind can then bring back. */
static int take_checkpoint(const struct transfer *transfer, struct error *err)
{
    const struct box *box = transfer->box;
    AUTO(policy_free) struct policy policy = { 0 };
    AUTO_CLOSE int pause = -1;
    TRY(policy_load(box, &policy, err));
    TRY(grants_merge_for_box(transfer->state, box, &policy, NULL, err));
    const struct checkpoint_request request = { CHECKPOINT_AUTOMATIC, "before a cp",
                                                policy.limits.disk };
    TRY(box_pause_locked(box, &pause, err));
    TRY(journal_recover(transfer->state, box, err));
    TRY(checkpoint_take(transfer->state, box, &request, NULL, err));
    return 0;
}

/* In the workspace and the home folder, missing folders on the way are made. Elsewhere the edits
 * start from the destination's parent, or with FILLS from the destination, which exists. */
static int send_edits(struct upload *self, bool fills, struct error *err)
{
    struct transfer *transfer = self->transfer;
    const struct stored_folder own = transfer_stored_folder(transfer);
    AUTO_CLOSE int stored = -1;
    if (transfer->box->lock >= 0)
        TRY(stored = open_stored(self, &own, err));
    AUTO_FREE char *start = fills ? strdup(transfer->inner) : path_parent(transfer->inner);
    self->target = strdup(own.inner ? own.rest : fills ? "" : path_name(transfer->inner));
    if (!start || !self->target)
        return fail_memory(err);
    TRY(write_list(self, err));
    TRY(own.inner && text_equal(own.name, COPY_FOLDER) ? take_checkpoint(transfer, err) : 0);
    TRY(transfer_record(transfer, "in", self->source, err));
    return box_edit(transfer->box, &(struct edit_place){ own.inner ?: start, stored }, self->list,
                    false, err);
}

int transfer_in(struct transfer *transfer, struct error *err)
{
    AUTO(upload_free) struct upload self = { transfer, .list = -1 };
    struct stat status;
    TRY(transfer_resolve(transfer, err));
    AUTO_CLOSE int source =
        state_open_shareable(transfer->state, transfer->host_path, "source", &self.source, err);
    TRY(source);
    if (fstat(source, &status) < 0 || (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode)))
        return fail(err, -EINVAL, "%s is neither a plain file nor a folder", transfer->host_path);
    AUTO_CLOSE int lock = pending_settle(transfer->box, err) ?: edit_lock(transfer->box, true, err);
    TRY(lock);
    int found = probe_running(transfer, err);
    if (found == -ESRCH) {
        TRY(transfer_stored_folder(transfer).inner ? box_claim(transfer->box, err)
                                                   : transfer_refuse_stopped(transfer, err));
        found = probe_stopped(transfer);
    }
    TRY(choose_target(&self, found, S_ISDIR(status.st_mode), err));
    return send_edits(&self, found == 0 && names_contents(transfer->host_path), err);
}
