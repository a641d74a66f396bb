#include "host/copy/fork.h"

#include "host/apply/journal.h"
#include "host/audit/audit.h"
#include "host/checkpoint/pending.h"
#include "host/copy/interrupt.h"
#include "host/copy/mirror_program.h"
#include "lib/base/text.h"

#define LINKS_FOLDER SCRATCH_PREFIX "links"

static int clone_own_folder(const struct box *parent, const struct box *fork, const char *name,
                            struct error *err)
{
    AUTO_CLOSE int from = open_beneath(parent->fd, name, O_PATH | O_DIRECTORY);
    if (from < 0)
        return from == -ENOENT ? 0 : fail(err, from, "%m");
    AUTO_CLOSE int to = box_own_folder(fork, name, err);
    TRY(to);
    AUTO_CLOSE int links = box_own_folder(fork, LINKS_FOLDER, err);
    TRY(links);
    AUTO(child_free) struct child child = CHILD_INIT;
    AUTO_BUF struct buf said = { 0 };
    TRY(mirror_program_start((char *const[]){ "clone", NULL }, fork->uid,
                             (struct mirror_fds){ links, to, from, fork->lock }, &child, err));
    TRY(mirror_program_finish(&child, "copying the box's files", &said, err));
    int result = tree_remove(fork->fd, LINKS_FOLDER);
    return result < 0 ? fail(err, result, "%m") : 0;
}

static int clone_files(const struct box *parent, const struct box *fork, struct error *err)
{
    AUTO(origin_free) struct origin origin = { 0 };
    TRY(origin_load_complete(parent, &origin, err));
    if (clone_own_folder(parent, fork, HOME_FOLDER, err) < 0)
        return fail_within(err, "cannot copy the home folder of box %s", parent->name);
    if (faccessat(parent->fd, SYSTEM_FOLDER, F_OK, 0) == 0 &&
        clone_own_folder(parent, fork, SYSTEM_FOLDER, err) < 0)
        return fail_within(err, "cannot copy the system of box %s", parent->name);
    int result = clone_own_folder(parent, fork, COPY_FOLDER, err);
    for (size_t i = 0; result == 0 && i < origin.layers.count; i++)
        result = clone_own_folder(parent, fork, layer_name(i).text, err);
    return result < 0 ? fail_within(err, "cannot copy the workspace of box %s", parent->name) : 0;
}

static int create(const struct state *state, const struct box *parent, struct box *fork,
                  struct error *err)
{
    text_copy(fork->tier, sizeof fork->tier, parent->tier);
    text_copy(fork->image, sizeof fork->image, parent->image);
    text_copy(fork->setup, sizeof fork->setup, parent->setup);
    text_copy(fork->ancestor, sizeof fork->ancestor,
              parent->ancestor[0] ? parent->ancestor : parent->id);
    fork->has_snapshot = parent->has_snapshot;
    fork->emulates = parent->emulates;
    fork->copied = parent->copied;
    fork->inherited_applies = record_count(parent->fd);
    fork->is_half_made = true;
    fork->workspace = strdup(parent->workspace);
    return fork->workspace ? box_create(state, fork, err) : fail_memory(err);
}

/* The count and the last MAC pin the point in the parent's log at which the fork was made. */
static int record_origin(const struct state *state, const struct box *parent, int64_t checkpoint,
                         const struct box *fork, struct error *err)
{
    AUTO(audit_close) struct audit *parents = NULL, *own = NULL;
    TRY(audit_open(state, parent, &parents, err));
    TRY(audit_open(state, fork, &own, err));
    const struct chain_end end = audit_end(parents);
    json_t *fields =
        json_pack("{s:s, s:s, s:I, s:s, s:o*}", "parent", parent->id, "parent_name", parent->name,
                  "parent_records", (json_int_t)end.seq, "parent_head", end.mac, "checkpoint",
                  checkpoint < 0 ? NULL : json_integer(checkpoint));
    return audit_record(own, "forked", SOURCE_HOST, fields, err);
}

/* Each start of a box replaces its record. */
static struct version record_stamp(const struct box *box)
{
    struct stat status = { 0 };
    fstatat(box->fd, BOX_RECORD, &status, 0);
    return version_of(&status);
}

/* STOPPED is the stamp of the parent's record if it is not running, and otherwise NULL. */
static int copy_box(const struct state *state, const struct box *parent,
                    const struct version *stopped, struct box *fork, struct error *err)
{
    TRY(create(state, parent, fork, err));
    TRY(clone_files(parent, fork, err));
    TRY(fork_records(parent, fork, err));
    const struct version now = record_stamp(parent);
    if (stopped && !version_same_stamp(stopped, &now))
        return fail(err, -ESTALE, "box %s was started while it was being copied; try again",
                    parent->name);
    return 0;
}

int fork_make(const struct state *state, const struct box *parent, int64_t checkpoint,
              struct box *fork, struct error *err)
{
    AUTO(workspace_unlock) struct workspace_lock lock = WORKSPACE_LOCK_INIT;
    AUTO(box_pause_end) struct box_pause pause = BOX_PAUSE_INIT;
    TRY(box_pause(parent, &pause, err));
    const struct version before = record_stamp(parent);
    TRY(journal_lock_and_recover(state, parent, &lock, err));
    HOLD_INTERRUPTS;
    int result = copy_box(state, parent, pause.monitor < 0 ? &before : NULL, fork, err)
                     ?: record_origin(state, parent, checkpoint, fork, err);
    workspace_unlock(&lock);
    box_pause_end(&pause);
    if (result < 0 && fork->lock >= 0)
        box_destroy(state, fork, NULL);
    return result;
}

int fork_keep(struct box *fork, struct error *err)
{
    fork->is_half_made = false;
    return box_save(fork, err);
}
