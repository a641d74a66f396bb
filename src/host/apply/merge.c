/* The three-way merge of the base, the box, and the user's tree as it is now. */
#include "host/apply/merge.h"

#include "host/apply/steps.h"
#include "host/snapshot/hiding.h"

#define MERGED_MAX (64 * MIB)
#define EXIT_BINARY 255

static int write_input(struct review *review, const char *name, const struct version *version,
                       struct strlist *arguments, struct error *err)
{
    AUTO_CLOSE int fd = scratch_file(&review->scratch, name, err);
    TRY(fd);
    int result = (version->mode ? contents_send(&review->contents, version, fd) : 0)
                     ?: strlist_addf(arguments, "%s/%s", review->scratch.path, name);
    return result < 0 ? contents_failure(result, name, err) : 0;
}

/* Only a sync asks for markers, so the labels are those of its sides. */
static int merge_text(struct review *review, const struct merge_inputs *inputs, bool with_markers,
                      struct version *merged, struct error *err)
{
    if (inputs->base->size + inputs->target->size + inputs->source->size > MERGED_MAX)
        return MERGE_CONFLICT;
    TRY(scratch_make_repository(&review->scratch, err));
    AUTO_STRLIST struct strlist arguments = { 0 };
    strlist_add_all(&arguments, (char *const[]){ "merge-file", "--stdout", "-L", "box", "-L",
                                                 "base", "-L", "user", NULL });
    TRY(write_input(review, "target", inputs->target, &arguments, err));
    TRY(write_input(review, "base", inputs->base, &arguments, err));
    TRY(write_input(review, "source", inputs->source, &arguments, err));
    AUTO_BUF struct buf text = { 0 };
    int code = git_capture(&review->scratch.git, (const char *const *)arguments.items, -1,
                           EXIT_BINARY, &text, err);
    if (code >= 128 && code != EXIT_BINARY)
        return fail(err, -EIO, "git merge-file failed with %d", code);
    if (code < 0 || code == EXIT_BINARY || (code > 0 && !with_markers))
        return code < 0 ? code : MERGE_CONFLICT;
    content_hash(buf_text(&text), text.len, merged);
    int result = contents_keep(&review->contents, buf_text(&text), merged);
    if (result < 0)
        return fail(err, result, "cannot write in %s: %m", review->scratch.path);
    return code > 0 ? MERGE_MARKED : MERGE_CLEAN;
}

/* Gives 1 if the user's file is the base plus its withheld secret lines, after putting those lines
 * into the box's version. Git would report a conflict for any edit next to such a line. */
static int restore_withheld(struct review *review, const char *path,
                            const struct merge_inputs *inputs, struct version *merged)
{
    AUTO_BUF struct buf own = { 0 }, shown = { 0 };
    AUTO_BUF struct buf edited = { 0 }, whole = { 0 };
    struct version initial = { .mode = inputs->base->mode };
    if (inputs->target->size >= CREDENTIAL_READ_MAX ||
        contents_load(&review->contents, inputs->target, &own) < 0 ||
        !credential_withholds_lines(path, &own, &shown))
        return 0;
    content_hash(shown.data, shown.len, &initial);
    if (!version_same_content(&initial, inputs->base) ||
        contents_load(&review->contents, inputs->source, &edited) < 0 ||
        credential_restore(&own, &edited, &whole) < 0)
        return 0;
    content_hash(buf_text(&whole), whole.len, merged);
    return contents_keep(&review->contents, buf_text(&whole), merged) == 0;
}

/* Of the source's permissions only "executable" counts, except that a new file stays as private as
 * the source is. */
static mode_t mode_for(const struct merge_inputs *inputs)
{
    if (!S_ISREG(inputs->source->mode))
        return inputs->source->mode;
    mode_t mode = S_ISREG(inputs->target->mode) ? inputs->target->mode
                                                : (inputs->source->mode | 0600) & ~current_umask();
    bool source_decides = !S_ISREG(inputs->target->mode) ||
                          version_git_mode(inputs->base) != version_git_mode(inputs->source);
    if (!source_decides ||
        (S_ISREG(inputs->target->mode) && !((mode ^ inputs->source->mode) & S_IXUSR)))
        return mode;
    return inputs->source->mode & S_IXUSR ? mode | S_IXUSR | (mode & 0044) >> 2
                                          : mode & ~(mode_t)0111;
}

int merge_versions(struct review *review, const char *path, const struct merge_inputs *inputs,
                   bool with_markers, struct version *merged, struct error *err)
{
    bool has_base = S_ISREG(inputs->base->mode) || (with_markers && !inputs->base->mode);
    if (!has_base || !S_ISREG(inputs->target->mode) || !S_ISREG(inputs->source->mode))
        return MERGE_CONFLICT;
    *merged = *inputs->source;
    int result = 0;
    if (version_same_content(inputs->base, inputs->source))
        *merged = *inputs->target;
    else if (!version_same_content(inputs->base, inputs->target) &&
             !version_same_content(inputs->source, inputs->target) &&
             !restore_withheld(review, path, inputs, merged))
        result = merge_text(review, inputs, with_markers, merged, err);
    merged->mode = mode_for(inputs);
    merged->mtime = 0;
    return inputs->target->size > FILE_SIZE_MAX ? MERGE_CONFLICT : result;
}

const char *merge_why_conflict(const struct merge_inputs *inputs)
{
    if (!inputs->base->mode)
        return "the box added it, and you have one that differs";
    if (!inputs->source->mode)
        return "the box deleted it, and you have changed it";
    if (!inputs->target->mode)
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
    int blocked = planner_read(planner, change->path, &found, err);
    TRY(blocked);
    const struct merge_inputs inputs = { &change->before, &found, &change->after };
    if (blocked && change->before.mode)
        return blocker_add(planner->conflicts, change->path,
                           "one of its folders is a link or a file by now", err);
    if ((change->flags & CHANGE_NO_BASE) && !version_equal(&found, &wanted))
        return conflict(planner, change->path,
                        "you changed it since, and a large ignored folder is not merged", err);
    wanted.mode = mode_for(&inputs);
    wanted.mtime = 0;
    if (version_equal(&found, &change->after))
        return 0;
    int result = planner_add_step(planner, change, &found, &change->before, &wanted, err);
    if (result <= 0)
        return result;
    result = merge_versions(review, change->path, &inputs, false, &wanted, err);
    if (result != 0)
        return result < 0 ? result
                          : conflict(planner, change->path, merge_why_conflict(&inputs), err);
    TRY(planner_add_step(planner, change, &found, &found, &wanted, err));
    return 1;
}

/* Gives 1 if the user has edited the file under its old name, and the edit could follow it. */
static int merge_rename(struct review *review, struct planner *planner, const struct change *new,
                        struct error *err)
{
    static const struct version nothing;
    const struct change *old = new->partner;
    struct version edited, target, merged;
    TRY(planner_read(planner, old->path, &edited, err));
    TRY(planner_read(planner, new->path, &target, err));
    /* If the file system ignores case, the new name would seem done and be deleted with the old. */
    if (edited.mode && target.mode && edited.inode == target.inode)
        return blocker_add(planner->conflicts, new->path,
                           "its old and new names are one file here; rename it yourself", err)
                   ?: 1;
    if (target.mode || !edited.mode || version_equal(&edited, &old->before) ||
        (old->flags & CHANGE_NO_BASE))
        return 0;
    /* A secret that was hidden from the box must not move to a path that the box chose. */
    if (hiding_finds_secret(planner->root, old->path))
        return 0;
    const struct merge_inputs inputs = { &old->before, &edited, &new->after };
    int result = merge_versions(review, old->path, &inputs, false, &merged, err);
    if (result != 0)
        return result < 0 ? result : 0;
    TRY(planner_add_step(planner, old, &edited, &edited, &nothing, err));
    TRY(planner_add_step(planner, new, &nothing, &nothing, &merged, err));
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
