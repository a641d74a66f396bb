/* The box's commits, from its repository to a checked branch in the scratch one. */
#include "base/path.h"
#include "base/text.h"
#include "workspace/branch.h"
#include "workspace/copy.h"
#include "workspace/hazards.h"

#include <sodium.h>

#define COMMITS_MAX 10000

int branching_id(const struct branching *branching, const char *const *arguments,
                 char id[OBJECT_ID_MAX + 1], struct error *err)
{
    AUTO_BUF struct buf output = { 0 };
    TRY(git_call(&branching->git, arguments, NULL, &output, err));
    size_t len = git_id_length(buf_text(&output));
    snprintf(id, OBJECT_ID_MAX + 1, "%.*s", (int)len, buf_text(&output));
    return len ? 0 : fail(err, -EBADMSG, "git gave no object id");
}

int branching_pack(const struct branching *branching, const struct git *from,
                   const struct strlist *known, const char *name, struct error *err)
{
    AUTO_CLOSE int revisions = scratch_file(&branching->review->scratch, "revisions", err);
    TRY(revisions);
    AUTO_CLOSE int pack = scratch_file(&branching->review->scratch, name, err);
    TRY(pack);
    AUTO_BUF struct buf lines = { .limit = GIT_OUTPUT_MAX };
    git_exclude_all(&lines, known);
    if (lines.failed || dprintf(revisions, "%s\n%s", branching->tip, buf_text(&lines)) < 0)
        return fail(err, lines.failed ?: -errno, "cannot list the commits: %m");
    struct git patient = *from;
    patient.seconds = branching->git.seconds;
    TRY(git_pipe(&patient, GIT_ARGUMENTS("pack-objects", "--revs", "--stdout", "-q"), revisions,
                 pack, err));
    return take_fd(&pack);
}

static int open_scratch(struct branching *branching, struct error *err)
{
    struct review *review = branching->review;
    TRY(scratch_git(&review->scratch, review->origin.uses_sha256, &branching->git, err));
    branching->git.alternates[0] = branching->box_git.lent;
    branching->git.alternates[1] = branching->user_objects;
    AUTO_FREE char *shallow = path_join(branching->user.common_dir, "shallow");
    AUTO_CLOSE int copy =
        shallow ? copy_file(AT_FDCWD, shallow, review->scratch.dir, "git/shallow", 0644) : -ENOMEM;
    return copy < 0 && copy != -ENOENT ? fail(err, copy, "cannot copy %s: %m", shallow) : 0;
}

int branching_fetch(struct branching *branching, char head[OBJECT_ID_MAX + 1], struct error *err)
{
    const struct review *review = branching->review;
    if (review->survey.git_use == GIT_TAMPERED)
        return fail(err, -EBADMSG, "its .git holds links or special files");
    TRY(box_git_open(review->state, review->box, &branching->box_git, err));
    TRY(open_scratch(branching, err));
    /* A box that has removed its .git has no commits, and may still have work. */
    int result = box_git_head(&branching->box_git, head, err);
    if (result < 0 && review->survey.git_use == GIT_USED)
        return result;
    text_copy(branching->tip, sizeof branching->tip, head[0] ? head : review->origin.head);
    if (!head[0] || review->survey.git_use == GIT_UNUSED)
        return 0;
    AUTO_CLOSE int pack =
        branching_pack(branching, &branching->box_git.git, &review->origin.tips, "box.pack", err);
    TRY(pack);
    return git_pipe(&branching->git, GIT_ARGUMENTS("index-pack", "--strict", "--stdin"), pack, -1,
                    err);
}

static int list_commits(const struct branching *branching, struct buf *commits, struct error *err)
{
    const struct origin *origin = &branching->review->origin;
    AUTO_BUF struct buf range = { .limit = GIT_OUTPUT_MAX };
    buf_printf(&range, "%s^{commit}\n", branching->tip);
    git_exclude_all(&range, &origin->tips);
    TRY(git_call(&branching->git, GIT_ARGUMENTS("rev-list", "--stdin"), &range, commits, err));
    if (commits->len / (strlen(branching->tip) + 1) > COMMITS_MAX)
        return fail(err, -E2BIG, "it has more than the limit of %d commits", COMMITS_MAX);
    /* As if the tip had the start for its parent: the box may have gone to an older commit. */
    if (origin->head[0])
        buf_printf(commits, "%s %s\n", branching->tip, origin->head);
    return 0;
}

static bool parse_version(const char *mode, const char *id, struct version *version)
{
    version->mode = (uint32_t)strtoul(mode, NULL, 8);
    size_t len = git_id_length(id);
    version->size = len / 2;
    return len && sodium_hex2bin(version->hash, HASH_BYTES, id, len, NULL, NULL, NULL) == 0;
}

/* ":OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS", with modes of six digits. */
static bool parse_raw(const char *line, struct change *change)
{
    const size_t ids_at = strlen(":000000 000000 ");
    return line[0] == ':' && strlen(line) > ids_at &&
           parse_version(line + 1, line + ids_at, &change->before) &&
           line[ids_at + 2 * change->before.size] == ' ' &&
           parse_version(line + 8, line + ids_at + 2 * change->before.size + 1, &change->after);
}

int branching_touched(const struct branching *branching, struct changes *touched, struct error *err)
{
    if (!branching->tip[0])
        return 0;
    AUTO_BUF struct buf commits = { 0 };
    AUTO_BUF struct buf raw = { 0 };
    TRY(list_commits(branching, &commits, err));
    TRY(git_call(&branching->git,
                 GIT_ARGUMENTS("diff-tree", "--stdin", "-r", "-m", "--root", "-z", "--no-commit-id",
                               "--ignore-submodules=none"),
                 &commits, &raw, err));
    size_t at = 0;
    for (const char *line; (line = git_next_field(&raw, &at));) {
        const char *path = git_next_field(&raw, &at);
        struct change parsed = { 0 };
        if (!path || !parse_raw(line, &parsed) || touched->count == CHANGES_MAX)
            return fail(err, -E2BIG, "its commits change more than the limit of %d files",
                        CHANGES_MAX);
        if (!path_is_plain(path))
            return fail_at(err, -EINVAL, path,
                           "is in a commit, and is no path that may be applied");
        if (!changes_add(touched, path, &parsed.before, &parsed.after))
            return fail_memory(err);
    }
    changes_sort(touched);
    return 0;
}

static int load_blob(const void *source, const struct version *version, struct buf *out)
{
    const struct branching *branching = source;
    char id[OBJECT_ID_MAX + 1];
    sodium_bin2hex(id, sizeof id, version->hash, version->size);
    return git_call(&branching->git, GIT_ARGUMENTS("cat-file", "blob", id), NULL, out,
                    &(struct error){ 0 });
}

int branching_refuse_hazards(const struct branching *branching, struct apply_outcome *outcome,
                             struct error *err)
{
    const struct review *review = branching->review;
    AUTO_CHANGES struct changes touched = { 0 };
    TRY(branching_touched(branching, &touched, err));
    AUTO_CLOSE int root = open_exactly(review->box->workspace, O_PATH | O_DIRECTORY);
    const struct hazard_context context = { root, &review->origin.followed, &touched, load_blob,
                                            branching };
    for (size_t i = 0; i < touched.count; i++)
        touched.items[i].hazard = hazard_of_change(&context, &touched.items[i]);
    return apply_refuse_hazards(branching->options, &touched, outcome, err);
}
