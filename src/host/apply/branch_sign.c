/* Has the user's own git sign a commit. As in `git rebase`, the user becomes its committer, since a
 * signature verifies for that identity. */
#include "host/apply/branch.h"
#include "host/git/git_config.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

int branch_is_signed(const struct branch_job *job, struct error *err)
{
    const struct git git = repository_git(&job->user);
    AUTO_BUF struct buf value = { 0 };
    TRY(git_capture(&git, GIT_ARGUMENTS("config", "--type=bool", "commit.gpgsign"), -1, 1, &value,
                    err));
    return text_equal(buf_text(&value), "true\n");
}

/* FIELDS has the tree, the author's name, address and date, and then the message. */
static int commit_signed(const struct branch_job *job, char *fields, const struct strlist *parents,
                         struct object_id *made, struct error *err)
{
    static const char *const variables[] = { "NAME", "EMAIL", "DATE" };
    AUTO_STRLIST struct strlist words = { 0 }, author = { 0 };
    AUTO_BUF struct buf message = { 0 };
    const char *tree = strsep(&fields, "\n");
    for (size_t i = 0; i < COUNT(variables); i++) {
        const char *value = strsep(&fields, "\n") ?: "";
        strlist_addf(&author, "GIT_AUTHOR_%s=%s", variables[i],
                     value[0] || i ? value : "Cordon box");
    }
    buf_add_text(&message, fields ?: "");
    strlist_add_all(
        &words, (char *const[]){ "-c", "i18n.commitEncoding=UTF-8", "commit-tree", "-S", NULL });
    for (size_t i = 0; i < parents->count; i++)
        strlist_add_all(&words, (char *const[]){ "-p", parents->items[i], NULL });
    AUTO_FREE char *scratch_objects = path_join(job->git.git_dir, "objects");
    if (strlist_add(&words, object_id_in(tree).text) < 0 || author.failed || !scratch_objects)
        return fail_memory(err);
    struct git git = repository_git(&job->user);
    git.trust = GIT_AS_USER_SHIPPING;
    git.objects = job->filtered_objects;
    git.alternates[0] = job->box_git.lent;
    git.alternates[1] = job->user_objects;
    git.alternates[2] = scratch_objects;
    git.variables = &author;
    return git_call_for_id(&git, (const char *const *)words.items, &message, made, err);
}

int branch_sign(const struct branch_job *job, const char *commit, const struct strlist *parents,
                struct object_id *made, struct error *err)
{
    AUTO_BUF struct buf fields = { 0 };
    TRY(repository_refuse_root(&job->user, "signing program", err));
    TRY(git_call(
        &job->git,
        GIT_ARGUMENTS("log", "-1", "-z", "--date=raw", "--format=%T%n%an%n%ae%n@%ad%n%B", commit),
        NULL, &fields, err));
    if (commit_signed(job, fields.data, parents, made, err) == 0)
        return 0;
    return fail_within(err, "commit.gpgsign is set, but signing failed, so no branch was written");
}
