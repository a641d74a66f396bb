/* The three-way merge of the base, the box, and the user's tree as it is now. */
#include "host/apply/steps.h"
#include "host/snapshot/hiding.h"

#define MERGED_MAX (64 * MIB)
#define EXIT_BINARY 255

struct three {
    const struct version *base;
    const struct version *user;
    const struct version *box;
};

static int lay_out(struct review *review, const char *name, const struct version *version,
                   struct strlist *arguments, struct error *err)
{
    AUTO_CLOSE int fd = scratch_file(&review->scratch, name, err);
    TRY(fd);
    int result = contents_send(&review->contents, version, fd)
                     ?: strlist_addf(arguments, "%s/%s", review->scratch.path, name);
    return result < 0 ? contents_failure(result, name, err) : 0;
}

/* Gives 1 if the edits overlap, or are not of text. */
static int merge_text(struct review *review, const struct three *three, struct version *merged,
                      struct error *err)
{
    if (three->base->size + three->user->size + three->box->size > MERGED_MAX)
        return 1;
    struct git git;
    TRY(scratch_git(&review->scratch, review->origin.uses_sha256, &git, err));
    AUTO_STRLIST struct strlist arguments = { 0 };
    strlist_add_all(&arguments, (char *const[]){ "merge-file", "--stdout", NULL });
    TRY(lay_out(review, "user", three->user, &arguments, err));
    TRY(lay_out(review, "base", three->base, &arguments, err));
    TRY(lay_out(review, "box", three->box, &arguments, err));
    AUTO(git_run_free) struct git_run run = GIT_RUN_INIT;
    AUTO_BUF struct buf text = { 0 };
    TRY(git_start(&git, (const char *const *)arguments.items, -1, -1, &run, err));
    int code = git_finish(&run, EXIT_BINARY, &text, err);
    if (code >= 128 && code != EXIT_BINARY)
        return fail(err, -EIO, "git merge-file failed with %d", code);
    if (code != 0)
        return code < 0 ? code : 1;
    content_hash(buf_text(&text), text.len, merged);
    int result = contents_keep(&review->contents, buf_text(&text), merged);
    return result < 0 ? fail(err, result, "cannot write in %s: %m", review->scratch.path) : 0;
}

/* Gives 0 unless the user's file is the base with its secret lines. Then the box's edits are made
 * around those, where git would find a conflict in an edit that is only next to one. */
static int restore_withheld(struct review *review, const char *path, const struct three *three,
                            struct version *merged)
{
    AUTO_BUF struct buf own = { 0 }, shown = { 0 };
    AUTO_BUF struct buf edited = { 0 }, whole = { 0 };
    struct version given = { .mode = three->base->mode };
    if (three->user->size >= CREDENTIAL_READ_MAX ||
        contents_load(&review->contents, three->user, &own) < 0 ||
        !credential_withholds_lines(path, &own, &shown))
        return 0;
    content_hash(shown.data, shown.len, &given);
    if (!version_same_content(&given, three->base) ||
        contents_load(&review->contents, three->box, &edited) < 0 ||
        credential_restore(&own, &edited, &whole) < 0)
        return 0;
    content_hash(buf_text(&whole), whole.len, merged);
    return contents_keep(&review->contents, buf_text(&whole), merged) == 0;
}

/* Of the box's permissions only "executable" counts, except that a new file stays as private as the
 * box made it. */
static mode_t mode_for(const struct three *three)
{
    if (!S_ISREG(three->box->mode))
        return three->box->mode;
    mode_t mode = S_ISREG(three->user->mode) ? three->user->mode
                                             : (three->box->mode | 0600) & ~current_umask();
    bool box_decides = !S_ISREG(three->user->mode) ||
                       version_git_mode(three->base) != version_git_mode(three->box);
    if (!box_decides || (S_ISREG(three->user->mode) && !((mode ^ three->box->mode) & S_IXUSR)))
        return mode;
    return three->box->mode & S_IXUSR ? mode | S_IXUSR | (mode & 0044) >> 2 : mode & ~(mode_t)0111;
}

/* Gives 1 if the two edits cannot be joined. */
static int merge_files(struct review *review, const char *path, const struct three *three,
                       struct version *merged, struct error *err)
{
    if (!S_ISREG(three->base->mode) || !S_ISREG(three->user->mode) || !S_ISREG(three->box->mode))
        return 1;
    *merged = *three->box;
    int result = 0;
    if (version_same_content(three->base, three->box))
        *merged = *three->user;
    else if (!version_same_content(three->base, three->user) &&
             !version_same_content(three->box, three->user) &&
             !restore_withheld(review, path, three, merged))
        result = merge_text(review, three, merged, err);
    merged->mode = mode_for(three);
    merged->mtime = 0;
    return three->user->size > FILE_SIZE_MAX ? 1 : result;
}

static const char *why_conflict(const struct three *three)
{
    if (!three->base->mode)
        return "the box added it, and you have one that differs";
    if (!three->box->mode)
        return "the box deleted it, and you have changed it";
    if (!three->user->mode)
        return "the box changed it, and you have deleted it";
    return "the box and you changed it in ways that cannot be merged";
}

static int conflict(struct planner *planner, const char *path, const char *why, struct error *err)
{
    if (hiding_finds_secret(planner->root, path))
        why =
            "yours holds credentials that the box's version lacks; carry its change over yourself";
    return blocker_add(planner->conflicts, path, why, err);
}

static int merge_path(struct review *review, struct planner *planner, const struct change *change,
                      struct error *err)
{
    struct version found, wanted = change->after;
    int blocked = planner_look(planner, change->path, &found, err);
    TRY(blocked);
    const struct three three = { &change->before, &found, &change->after };
    if (blocked && change->before.mode)
        return blocker_add(planner->conflicts, change->path,
                           "one of its folders is a link or a file by now", err);
    if ((change->flags & CHANGE_NO_BASE) && !version_equal(&found, &wanted))
        return conflict(planner, change->path,
                        "you changed it since, and a large ignored folder is not merged", err);
    wanted.mode = mode_for(&three);
    wanted.mtime = 0;
    if (version_equal(&found, &change->after))
        return 0;
    int result = planner_want(planner, change, &found, &change->before, &wanted, err);
    if (result <= 0)
        return result;
    result = merge_files(review, change->path, &three, &wanted, err);
    if (result != 0)
        return result < 0 ? result : conflict(planner, change->path, why_conflict(&three), err);
    TRY(planner_want(planner, change, &found, &found, &wanted, err));
    return 1;
}

/* Gives 1 if the user has edited the file under its old name, and the edit could follow it. */
static int merge_rename(struct review *review, struct planner *planner, const struct change *new,
                        struct error *err)
{
    static const struct version nothing;
    const struct change *old = new->partner;
    struct version edited, target, merged;
    TRY(planner_look(planner, old->path, &edited, err));
    TRY(planner_look(planner, new->path, &target, err));
    /* Where letter case does not count, the new name would pass for done, and go with the old. */
    if (edited.mode && target.mode && edited.inode == target.inode)
        return blocker_add(planner->conflicts, new->path,
                           "its old and new names are one file here; rename it yourself", err)
                   ?: 1;
    if (target.mode || !edited.mode || version_equal(&edited, &old->before) ||
        (old->flags & CHANGE_NO_BASE))
        return 0;
    /* What the box was not given must not move to a name of its choosing. */
    if (hiding_finds_secret(planner->root, old->path))
        return 0;
    int result = merge_files(review, old->path,
                             &(struct three){ &old->before, &edited, &new->after }, &merged, err);
    if (result != 0)
        return result < 0 ? result : 0;
    TRY(planner_want(planner, old, &edited, &edited, &nothing, err));
    TRY(planner_want(planner, new, &nothing, &nothing, &merged, err));
    return 1;
}

int merge_change(struct review *review, struct planner *planner, const struct change *change,
                 struct error *err)
{
    if (change->partner && !change->after.mode)
        return 0;
    if (change->partner) {
        int followed = merge_rename(review, planner, change, err);
        if (followed != 0)
            return followed;
        TRY(merge_path(review, planner, change->partner, err));
    }
    return merge_path(review, planner, change, err);
}
