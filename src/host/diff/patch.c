/* Patches. Git makes one for all the small files of a kind. Each large file gets a run of its own,
 * so that one which cannot be shown is left out alone. */
#include "host/diff/import.h"
#include "host/diff/text_check.h"

#include <sys/param.h>

/* Git needs about 160 bytes of memory for each. */
#define LINES_MAX 8000000
/* A large file is on the disk as git's input, in git's pack, and in the patch. */
#define COPIES_ON_DISK 2.5

enum group {
    GROUP_NONE,
    GROUP_PLAIN,
    GROUP_AS_TEXT,
    GROUP_GITLINKS, /* apart, since the files of a new submodule lie beneath its pointer */
    GROUP_LARGE,
};

struct patching {
    struct review *review;
    enum patch_form form;
    const struct change *only;
    int out;
};

static bool shows_as_text(const struct patching *self, const struct change *change)
{
    bool hides_text = change->hides_text || (change->partner && change->partner->hides_text);
    return self->form != PATCH_WHOLE &&
           (hides_text || (self->form == PATCH_TEXT && !change_is_large(change)));
}

static enum group group_of(const struct patching *self, const struct change *change)
{
    if (change->omission || (self->only && change != self->only && change != self->only->partner) ||
        (self->form == PATCH_HIDDEN_TEXT && !shows_as_text(self, change)))
        return GROUP_NONE;
    if (change_is_large(change) && !change_keeps_content(change))
        return GROUP_LARGE;
    if (change_is_gitlink(change))
        return GROUP_GITLINKS;
    return shows_as_text(self, change) ? GROUP_AS_TEXT : GROUP_PLAIN;
}

static int add_copy(struct changes *list, const struct change *change)
{
    struct change *copy = changes_add(list, change->path, &change->before, &change->after);
    if (copy)
        copy->partner = change->partner;
    return copy ? 0 : -ENOMEM;
}

static int compare(const struct patching *self, const struct changes *list,
                   const char *const *arguments, int out, struct error *err)
{
    struct git git;
    int result = import_changes(self->review, list, false, &git, err)
                     ?: git_pipe(&git, arguments, -1, out, err);
    tree_remove(self->review->scratch.dir, "git/objects/pack");
    return result;
}

static int put_group(const struct patching *self, enum group group, struct error *err)
{
    AUTO_CHANGES struct changes list = { 0 };
    for (EACH_CHANGE(at, &self->review->scan.changes))
        if (group_of(self, at) == group && add_copy(&list, at) < 0)
            return fail_memory(err);
    const char *form = group == GROUP_AS_TEXT      ? "--text"
                       : self->form == PATCH_WHOLE ? "--binary"
                                                   : "-p";
    if (list.count == 0)
        return 0;
    return compare(self, &list,
                   GIT_ARGUMENTS("diff-tree", "-r", "-p", FIND_RENAMES, form, IMPORTED_TREES),
                   self->out, err);
}

/* Sets the obstacle of a large change that cannot be shown, and takes its share of *ROOM if it can.
 * Gives 1 if it is to be shown as a binary. */
static int weigh(const struct patching *self, struct change *change, double *room,
                 struct error *err)
{
    struct texture before = { 0 }, after = { 0 };
    const struct contents *contents = &self->review->contents;
    int result = texture_of(contents, &change->before, &before)
                     ?: texture_of(contents, &change->after, &after);
    if (result < 0)
        return contents_failure(result, change->path, err);
    bool is_binary = (before.is_binary_to_git || after.is_binary_to_git) &&
                     (self->form == PATCH_STAT || !shows_as_text(self, change));
    double cost = COPIES_ON_DISK * (double)(change->before.size + change->after.size);
    if (!is_binary && before.lines + after.lines > LINES_MAX)
        change->omission = OMITTED_LINES;
    else if (cost > *room)
        change->omission = OMITTED_DISK;
    else
        *room -= cost;
    return is_binary;
}

/* Git writes only the heading, since it would hold several copies of the content in memory. */
static int put_large_binary(const struct patching *self, const struct changes *one,
                            struct error *err)
{
    struct git git;
    AUTO_CLOSE int heading = scratch_file(&self->review->scratch, "heading", err);
    TRY(heading);
    TRY(import_changes(self->review, one, true, &git, err));
    TRY(git_pipe(&git, GIT_ARGUMENTS("diff-tree", "-r", "-p", IMPORTED_TREES), -1, heading, err));
    return patch_complete_binary(self->review, one->items, heading, self->form == PATCH_WHOLE,
                                 self->out, err);
}

static int put_large(const struct patching *self, struct change *change, struct error *err)
{
    AUTO_CHANGES struct changes one = { 0 };
    double room = (double)change_scan_room(self->review->box);
    int is_binary = weigh(self, change, &room, err);
    if (is_binary < 0 || change->omission)
        return MIN(is_binary, 0);
    off_t start = lseek(self->out, 0, SEEK_CUR);
    if (add_copy(&one, change) < 0)
        return fail_memory(err);
    int result =
        is_binary
            ? put_large_binary(self, &one, err)
            : compare(self, &one, GIT_ARGUMENTS("diff-tree", "-r", "-p", "--text", IMPORTED_TREES),
                      self->out, err);
    if (result == 0)
        return 0;
    change->omission = result == -ENOSPC || result == -EDQUOT ? OMITTED_DISK : OMITTED_LINES;
    return ftruncate(self->out, start) < 0 || lseek(self->out, start, SEEK_SET) < 0 ? result : 0;
}

static int put_patch(const struct patching *self, struct error *err)
{
    const struct changes *all = &self->review->scan.changes;
    for (enum group group = GROUP_PLAIN; group < GROUP_LARGE; group++)
        TRY(put_group(self, group, err));
    for (struct change *at = all->items; at < all->items + all->count; at++)
        if (group_of(self, at) == GROUP_LARGE)
            TRY(put_large(self, at, err));
    return 0;
}

/* In one run, for the sake of its sums. Git reads no file past the threshold, unless it looks for
 * a rename between two of them. */
static int put_stat(const struct patching *self, struct error *err)
{
    const struct changes *all = &self->review->scan.changes;
    AUTO_CHANGES struct changes list = { 0 };
    double room = (double)change_scan_room(self->review->box);
    const char *setting = "core.bigFileThreshold=1g";
    bool adds_binary = false, deletes_binary = false;
    for (struct change *at = all->items; at < all->items + all->count; at++) {
        int is_binary = group_of(self, at) == GROUP_LARGE ? weigh(self, at, &room, err) : 0;
        TRY(is_binary);
        if (at->omission)
            continue;
        if (is_binary)
            setting = STREAM_LARGE_FILES;
        adds_binary |= is_binary && !at->before.mode;
        deletes_binary |= is_binary && !at->after.mode;
        if (add_copy(&list, at) < 0)
            return fail_memory(err);
    }
    return compare(self, &list,
                   GIT_ARGUMENTS("-c", setting, "diff-tree", "-r", "--stat", FIND_RENAMES,
                                 adds_binary && deletes_binary ? "-M100%" : "-M", IMPORTED_TREES),
                   self->out, err);
}

int review_patch(struct review *review, enum patch_form form, const struct change *only,
                 struct error *err)
{
    AUTO_CLOSE int patch = scratch_file(&review->scratch, "patch", err);
    TRY(patch);
    const struct patching self = { review, form, only, patch };
    TRY(review_find_renames(review, err));
    review_find_hazards(review);
    if (review->scan.changes.count > 0)
        TRY(form == PATCH_STAT ? put_stat(&self, err) : put_patch(&self, err));
    if (lseek(patch, 0, SEEK_SET) < 0)
        return fail(err, -errno, "cannot read the patch: %m");
    return take_fd(&patch);
}
