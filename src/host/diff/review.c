#include "host/diff/review.h"

#include "host/diff/hazards.h"
#include "host/diff/text_check.h"
#include "host/git/repository.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/changeset/stored.h"

#include <sodium.h>

void review_release(struct review *review)
{
    contents_close(&review->contents);
    scratch_close(&review->scratch);
    close_fd(&review->hold);
}

void review_close(struct review *review)
{
    review_release(review);
    change_scan_free(&review->scan);
    proposal_free(&review->proposal);
    origin_free(&review->origin);
    history_free(&review->history);
}

static void put_identity(struct buf *out, const struct version *version)
{
    buf_put_u32(out, version_git_mode(version));
    buf_add(out, version->hash, HASH_BYTES);
}

static int digest_of(const struct changes *changes, const struct proposal *proposal,
                     struct digest *digest, struct error *err)
{
    AUTO_BUF struct buf bytes = stored_begin(1);
    for (EACH_CHANGE(change, changes)) {
        buf_put_string(&bytes, change->path);
        buf_put_u8(&bytes, change->omission);
        put_identity(&bytes, &change->before);
        put_identity(&bytes, &change->after);
    }
    /* No change has an empty path. */
    if (proposal->title) {
        buf_put_string(&bytes, "");
        buf_put_string(&bytes, proposal->title);
        buf_put_string(&bytes, proposal->body);
    }
    if (bytes.failed)
        return fail_memory(err);
    struct version whole;
    content_hash(bytes.data, bytes.len, &whole);
    sodium_bin2hex(digest->text, sizeof digest->text, whole.hash, HASH_BYTES);
    return 0;
}

int review_digest(const struct state *state, const struct box *box, struct digest *digest,
                  size_t *files, struct error *err)
{
    AUTO(workspace_unlock) struct workspace_lock lock = WORKSPACE_LOCK_INIT;
    AUTO(change_scan_free) struct change_scan scan = { 0 };
    TRY(workspace_lock(state, box, &lock, err));
    TRY(change_scan_run(state, box, CHANGE_SCAN_HASH, false, NULL, &scan, err));
    *files = scan.changes.count;
    AUTO(proposal_free) struct proposal proposal = { 0 };
    TRY(box_proposal_load(box, &proposal, err));
    return digest_of(&scan.changes, &proposal, digest, err);
}

/* Once a link that is a hazard has been applied, the path that it leads to is a hazard too. */
static int follow_applied_links(struct review *review, struct error *err)
{
    struct strlist *followed = &review->origin.followed;
    for (EACH_CHANGE(change, &review->history.applied)) {
        if (!S_ISLNK(change->after.mode) || !(hazard_of_path(change->path, true) ||
                                              hazard_is_followed(followed, change->path, true)))
            continue;
        AUTO_FREE char *whole = path_join(review->box->workspace, change->path);
        if (!whole || followed_add(followed, review->box->workspace, whole) < 0)
            return fail_memory(err);
    }
    return 0;
}

int review_begin(const struct state *state, const struct box *box, struct review *review,
                 struct error *err)
{
    review->state = state;
    review->box = box;
    TRY(origin_load_complete(box, &review->origin, err));
    TRY(history_load(box->fd, &review->history, err));
    TRY(follow_applied_links(review, err));
    TRY(scratch_open(state, box, review->origin.uses_sha256, &review->scratch, err));
    contents_open(&review->contents, box->fd);
    struct stat made;
    if (contents_begin(&review->contents, review->scratch.dir) < 0 ||
        fstat(review->contents.new_fd, &made) < 0)
        return fail(err, -errno, "cannot write in %s: %m", review->scratch.path);
    review->time = version_of(&made).ctime;
    return 0;
}

int review_set_digest(struct review *review, struct error *err)
{
    return digest_of(&review->scan.changes, &review->proposal, &review->digest, err);
}

int review_keep_pack(const struct review *review, int packs, struct error *err)
{
    const struct pack_name name = pack_name(review->contents.new_pack);
    if (packs < 0 || fsync(review->contents.new_fd) < 0 ||
        renameat(review->scratch.dir, name.text, packs, name.text) < 0 || fsync(packs) < 0)
        return fail(err, -errno, "cannot write in %s: %m", review->state->path);
    return 0;
}

int review_open_locked(const struct state *state, const struct box *box, bool with_ignored,
                       struct review *review, struct error *err)
{
    review->with_ignored = with_ignored;
    TRY(review_begin(state, box, review, err));
    TRY(change_scan_run(state, box, CHANGE_SCAN_FREEZE, with_ignored, &review->contents,
                        &review->scan, err));
    TRY(box_proposal_load(box, &review->proposal, err));
    return review_set_digest(review, err);
}

int review_open(const struct state *state, const struct box *box, bool with_ignored,
                struct review *review, struct error *err)
{
    AUTO(workspace_unlock) struct workspace_lock lock = WORKSPACE_LOCK_INIT;
    TRY(workspace_lock(state, box, &lock, err));
    review->hold = take_fd(&lock.hold);
    return review_open_locked(state, box, with_ignored, review, err);
}

static int load_content(const void *contents, const struct version *version, struct buf *out)
{
    return contents_load(contents, version, out);
}

/* One NUL makes git show a script as a binary patch, which no reviewer reads. */
static const char *hazard_of_binary(const struct contents *contents, struct change *change)
{
    struct text_stats before, after;
    const struct version *old = change->partner ? &change->partner->before : &change->before;
    if (text_stats_of(contents, &change->after, &after) < 0)
        return "it cannot be read";
    if (!after.is_binary && !after.is_stored_form)
        return NULL;
    if (text_stats_of(contents, old, &before) < 0)
        return "it cannot be read";
    if (after.is_stored_form && !before.is_stored_form)
        return "it is ciphertext or an LFS pointer, as git stores it, and not the file's content";
    if (!after.is_binary)
        return NULL;
    bool was_text = S_ISREG(old->mode) && old->size > 0 && !before.is_binary;
    change->hides_text = was_text || after.is_mostly_text;
    if (was_text)
        return "it was text and is now binary; `cordon diff --text` shows it";
    if (after.is_mostly_text)
        return "it is a binary that is mostly text; `cordon diff --text` shows it";
    return change->after.mode & S_IXUSR ? "it is a binary, and executable" : NULL;
}

static void find_hazards_in(const struct review *review, const struct changes *list)
{
    const struct hazard_context context = { review->box, &review->origin.followed,
                                            &review->scan.changes, load_content,
                                            &review->contents };
    hazards_find(&context, list);
}

const char *review_hazard_at(const struct review *review, const struct change *change,
                             const char *path)
{
    struct change moved = { (char *)path, change->before, change->after };
    find_hazards_in(review, &(struct changes){ &moved, 1 });
    return moved.hazard;
}

void review_find_hazards(struct review *review)
{
    const struct changes *changes = &review->scan.changes;
    if (review->has_hazards)
        return;
    find_hazards_in(review, changes);
    for (struct change *at = changes->items; at && at < changes->items + changes->count; at++) {
        /* Called even for a known hazard, because it also sets `hides_text`. */
        const char *of_binary = at->omission ? NULL : hazard_of_binary(&review->contents, at);
        at->hazard = at->hazard ?: of_binary;
    }
    review->has_hazards = true;
}

bool change_is_within(const struct strlist *paths, const struct change *change)
{
    return paths_cover(paths, change->path) ||
           (change->partner && paths_cover(paths, change->partner->path));
}

int review_narrow(struct review *review, const struct strlist *paths,
                  const struct strlist *excluded, struct error *err)
{
    struct changes *all = &review->scan.changes;
    AUTO_CHANGES struct changes kept = { 0 };
    TRY(review_find_renames(review, err));
    review_find_hazards(review);
    for (EACH_CHANGE(at, all)) {
        if ((paths->count > 0 && !change_is_within(paths, at)) || change_is_within(excluded, at))
            continue;
        struct change *copy = changes_add_copy(&kept, at);
        if (!copy)
            return fail_memory(err);
        copy->partner = NULL;
    }
    changes_free(all);
    review->has_renames = false;
    return changes_move(all, &kept) < 0 ? fail_memory(err)
                                        : digest_of(all, &review->proposal, &review->digest, err);
}

bool change_is_listed(const struct change *change)
{
    return !change->omission && (change->after.mode || !change->partner);
}

const char *change_status(const struct change *change)
{
    if (change->partner)
        return "renamed";
    if (!change->after.mode)
        return "deleted";
    return change->before.mode ? "modified" : "added";
}

const char *change_hazard(const struct change *change)
{
    return change->hazard || !change->partner ? change->hazard : change->partner->hazard;
}

void say_of_path(const char *before, const char *path, const char *why)
{
    AUTO_BUF struct buf shown = { 0 };
    text_escape(&shown, path, strlen(path), ESCAPE_LINE);
    say("%s %.4000s%s%s", before, buf_text(&shown), why ? ": " : "", why ?: "");
}

static json_t *describe_change(const struct change *change)
{
    if (change->omission)
        return json_pack("{s:o, s:s}", "path", json_lossy(change->path), "why",
                         omission_text(change->omission));
    return json_pack("{s:o, s:o, s:s, s:s?}", "path", json_lossy(change->path), "old_path",
                     json_lossy(change->partner ? change->partner->path : NULL), "status",
                     change_status(change), "hazard", change_hazard(change));
}

int review_describe(struct review *review, json_t **description, struct error *err)
{
    TRY(review_find_renames(review, err));
    review_find_hazards(review);
    AUTO_JSON *listed = json_array();
    AUTO_JSON *left_out = json_array();
    for (EACH_CHANGE(change, &review->scan.changes)) {
        if ((change->omission || change_is_listed(change)) &&
            json_array_append_new(change->omission ? left_out : listed, describe_change(change)) <
                0)
            return fail_memory(err);
    }
    *description = json_pack("{s:s, s:s, s:s, s:O, s:I, s:O, s:o}", "box", review->box->name, "id",
                             review->box->id, "digest", review->digest.text, "changes", listed,
                             "ignored", (json_int_t)review->scan.ignored, "left_out", left_out,
                             "proposal", proposal_describe(&review->proposal));
    return *description ? 0 : fail_memory(err);
}
