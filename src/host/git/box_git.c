#include "host/git/box_git.h"

#include "lib/base/path.h"
#include "lib/base/text.h"

#define READ_SECONDS 20

char *box_path(const struct state *state, const struct box *box, const char *name)
{
    return text_format("%s/" BOXES_FOLDER "/%s/%s", state->path, box->id, name);
}

void box_git_free(struct box_git *git)
{
    free(take_ptr(&git->copy));
    free(take_ptr(&git->work_tree));
    free(take_ptr(&git->git_dir));
    free(take_ptr(&git->lent));
}

int box_git_open(const struct state *state, const struct box *box,
                 const struct origin_repository *repository, struct box_git *git, struct error *err)
{
    AUTO_FREE char *folder = text_format("%s/" BOXES_FOLDER "/%s", state->path, box->id);
    return folder ? box_git_open_in(folder, box->uid, repository, git, err) : fail_memory(err);
}

int box_git_open_in(const char *folder, uid_t uid, const struct origin_repository *repository,
                    struct box_git *git, struct error *err)
{
    git->lent = text_format("%s/" LENT_FOLDER "/%u", folder, repository ? repository->lent : 0);
    /* Landlock allows the copy and not .git, which the box may have made a link to anywhere. */
    git->copy = path_join(folder, COPY_FOLDER);
    git->work_tree = git->copy ? path_join(git->copy, repository ? repository->path : "") : NULL;
    git->git_dir = git->work_tree ? path_join(git->work_tree, ".git") : NULL;
    git->git = (struct git){
        .trust = GIT_CONFINED,
        .git_dir = git->git_dir,
        .readable = { git->copy },
        .alternates = { git->lent },
        .uid = uid,
        .seconds = READ_SECONDS,
    };
    return git->git_dir && git->lent ? 0 : fail_memory(err);
}

int box_git_head(const struct box_git *git, char head[OBJECT_ID_MAX + 1], struct error *err)
{
    AUTO_BUF struct buf output = { 0 };
    TRY(git_capture(&git->git, GIT_ARGUMENTS("rev-parse", "-q", "--verify", "HEAD^{commit}"), -1, 1,
                    &output, err));
    return text_copy(head, OBJECT_ID_MAX + 1, object_id_in(buf_text(&output)).text);
}

int git_list_index(const struct git *git, const char *folder, struct changes *index,
                   struct error *err)
{
    AUTO_BUF struct buf listing = { 0 };
    TRY(git_call(git, GIT_ARGUMENTS(INDEX_LISTING), NULL, &listing, err));
    for (const char *field = NULL; (field = git_next_field(&listing, field));) {
        struct change entry = { 0 };
        if (!git_parse_index_entry(field, &entry))
            continue;
        AUTO_FREE char *path = path_join(folder, entry.path);
        entry.path = path;
        if (!path || (path_is_plain(path) && !changes_add_copy(index, &entry)))
            return fail_memory(err);
    }
    changes_sort_distinct(index);
    return 0;
}

int git_list_tree(const struct git *git, const char *tree, struct changes *files, struct error *err)
{
    AUTO_BUF struct buf listing = { 0 };
    TRY(git_call(git, GIT_ARGUMENTS("ls-tree", "-r", "-z", tree), NULL, &listing, err));
    int result = git_parse_tree(&listing, files);
    changes_sort(files);
    return result < 0 ? fail(err, result, "cannot read what git ls-tree gave: %m") : 0;
}

int git_list_changes(const struct git *git, const char *const *arguments, const struct buf *input,
                     struct changes *list, struct error *err)
{
    AUTO_BUF struct buf raw = { 0 };
    TRY(git_call(git, arguments, input, &raw, err));
    int result = git_parse_raw(&raw, list);
    if (result == -E2BIG)
        return fail(err, result, "its commits change more than the limit of %d files", CHANGES_MAX);
    changes_sort(list);
    return result < 0 ? fail(err, result, "cannot read what git diff-tree gave: %m") : 0;
}

int git_call_for_id(const struct git *git, const char *const *arguments, const struct buf *input,
                    struct object_id *id, struct error *err)
{
    AUTO_BUF struct buf output = { 0 };
    TRY(git_call(git, arguments, input, &output, err));
    *id = object_id_in(buf_text(&output));
    return id->text[0] ? 0 : fail(err, -EBADMSG, "git gave no object id");
}
