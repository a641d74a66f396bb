#include "workspace/commits.h"

#include "base/text.h"

#define READ_SECONDS 20

char *box_path(const struct state *state, const struct box *box, const char *name)
{
    return text_format("%s/boxes/%s/%s", state->path, box->id, name);
}

void box_git_free(struct box_git *git)
{
    free(take_ptr(&git->copy));
    free(take_ptr(&git->git_dir));
    free(take_ptr(&git->lent));
}

int box_git_open(const struct state *state, const struct box *box, struct box_git *git,
                 struct error *err)
{
    /* The grant is of the copy, because the box may have made its .git a link to anywhere. */
    git->copy = box_path(state, box, COPY_FOLDER);
    git->git_dir = box_path(state, box, COPY_FOLDER "/.git");
    git->lent = box_path(state, box, LENT_FOLDER "/0");
    git->git = (struct git){
        .trust = GIT_CONFINED,
        .git_dir = git->git_dir,
        .readable = { git->copy },
        .alternates = { git->lent },
        .uid = box->uid,
        .seconds = READ_SECONDS,
    };
    return git->copy && git->git_dir && git->lent ? 0 : fail_memory(err);
}

int box_git_head(const struct box_git *git, char head[OBJECT_ID_MAX + 1], struct error *err)
{
    AUTO(git_run_free) struct git_run run = GIT_RUN_INIT;
    AUTO_BUF struct buf output = { 0 };
    TRY(git_start(&git->git, GIT_ARGUMENTS("rev-parse", "-q", "--verify", "HEAD^{commit}"), -1, -1,
                  &run, err));
    TRY(git_finish(&run, 1, &output, err));
    const char *id = buf_text(&output);
    snprintf(head, OBJECT_ID_MAX + 1, "%.*s", (int)git_id_length(id), id);
    return 0;
}

int commits_are_unapplied(const struct state *state, const struct box *box, enum git_use use,
                          struct error *err)
{
    if (use != GIT_USED)
        return use != GIT_UNUSED;
    AUTO(origin_free) struct origin origin = { 0 };
    AUTO(history_free) struct history history = { 0 };
    AUTO(box_git_free) struct box_git git = { 0 };
    TRY(origin_load(box->fd, &origin, err));
    TRY(history_load(box->fd, &history, err));
    TRY(box_git_open(state, box, &git, err));
    AUTO_BUF struct buf known = { .limit = GIT_OUTPUT_MAX };
    AUTO_BUF struct buf found = { 0 };
    git_exclude_all(&known, &origin.tips);
    git_exclude_all(&known, &history.heads);
    /* What the box fetched or pushed is safe with the remote. */
    const char *const *arguments = GIT_ARGUMENTS("rev-list", "--max-count=1", "--ignore-missing",
                                                 "--all", "--stdin", "--not", "--remotes");
    return git_call(&git.git, arguments, &known, &found, NULL) < 0 || found.len > 0;
}
