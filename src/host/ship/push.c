#include "host/apply/apply.h"
#include "host/audit/audit.h"
#include "host/git/git_config.h"
#include "host/ship/ship.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

int ship_list_commits(const struct shipment *shipment, struct buf *lines, struct error *err)
{
    const struct git git = repository_git(&shipment->repository);
    AUTO_FREE char *known = text_format("--remotes=%s", shipment->remote);
    if (!known)
        return fail_memory(err);
    return git_call(&git,
                    GIT_ARGUMENTS("rev-list", "--reverse", "--no-commit-header", "--format=%h %s",
                                  shipment->tip.text, "--not", known),
                    NULL, lines, err);
}

/* Counts the commits that the push would send beyond the user's own, leaving out those of other
 * remotes unless WITH_FOREIGN. An earlier push of this branch makes no commit foreign. */
static int count_sent(const struct shipment *shipment, bool with_foreign, struct buf *count,
                      struct error *err)
{
    const struct git git = repository_git(&shipment->repository);
    AUTO_STRLIST struct strlist words = { 0 };
    strlist_add_all(&words, (char *const[]){ "rev-list", "--count", (char *)shipment->tip.text,
                                             "--not", NULL });
    strlist_add_all(&words, shipment->starts.items);
    strlist_addf(&words, "--remotes=%s", shipment->remote);
    if (!with_foreign && shipment->last_remote)
        strlist_addf(&words, "--exclude=%s/%s", shipment->last_remote, shipment->branch);
    if (!with_foreign)
        strlist_add(&words, "--remotes");
    return strlist_add(&words, "--") < 0
               ? fail_memory(err)
               : git_call(&git, (const char *const *)words.items, NULL, count, err);
}

int ship_refuse_foreign(const struct shipment *shipment, struct error *err)
{
    AUTO_BUF struct buf all = { 0 }, own = { 0 };
    TRY(count_sent(shipment, true, &all, err));
    TRY(count_sent(shipment, false, &own, err));
    if (text_equal(buf_text(&all), buf_text(&own)))
        return 0;
    return fail(err, -EPERM,
                "nothing was pushed: the branch has commits from another remote than %s, which "
                "`cordon diff --commits` does not show; read `git log -p %s --not --remotes=%s` "
                "and push with git, or give --squash and another name",
                shipment->remote, shipment->branch, shipment->remote);
}

int ship_record(const struct shipment *shipment, const char *event, json_t *fields,
                struct error *err)
{
    AUTO_JSON *owned = fields;
    AUTO(audit_close) struct audit *audit = NULL;
    TRY(audit_open(shipment->state, shipment->box, &audit, err));
    json_t *what = json_pack("{s:o, s:o, s:o, s:s}", "remote", json_lossy(shipment->remote), "url",
                             json_lossy(shipment->url), "branch", json_lossy(shipment->branch),
                             "commit", shipment->tip.text);
    if (json_object_update_new(fields, what) < 0)
        return fail_memory(err);
    return audit_record(audit, event, SOURCE_HOST, take_ptr(&owned), err);
}

int ship_remember(const struct shipment *shipment, struct error *err)
{
    const struct box *box = shipment->box;
    AUTO(workspace_unlock) struct workspace_lock lock = WORKSPACE_LOCK_INIT;
    AUTO(record_free) struct apply_record record = { 0 };
    TRY(workspace_lock(shipment->state, box, &lock, err));
    for (size_t before = record_count(box->fd) + 1;;) {
        int number = branch_find_round(box, shipment->branch, before, &record, err);
        if (number <= 0)
            return number;
        text_copy(record.pushed, sizeof record.pushed, shipment->remote);
        /* A pull request follows the branch on one remote only. */
        if (shipment->request || !text_equal(shipment->last_remote ?: "", shipment->remote))
            text_copy(record.request, sizeof record.request, shipment->request ?: "");
        TRY(record_save(box->fd, before = (size_t)number, &record, err));
        if (!record.previous[0])
            return 0;
    }
}

/* LFS uploads from the pre-push hook, which does not run. */
static int push_lfs_objects(const struct shipment *shipment, const struct git *git,
                            struct error *err)
{
    const struct repository *repository = &shipment->repository;
    const struct buf *config = &repository->config;
    AUTO_FREE char *store =
        path_join(repository->common_dir, git_config_value(config, "lfs.storage") ?: "lfs");
    AUTO_FREE char *objects = store ? path_join(store, "objects") : NULL;
    bool has_filter = git_config_value(config, "filter." LFS_FILTER ".clean") ||
                      git_config_value(config, "filter." LFS_FILTER ".process");
    if (!objects)
        return fail_memory(err);
    if (!has_filter || access(objects, F_OK) < 0)
        return 0;
    AUTO_FREE char *ref = text_format("refs/heads/%s", shipment->branch);
    return ref ? git_call(git, GIT_ARGUMENTS("lfs", "push", shipment->remote, ref), NULL, NULL, err)
               : fail_memory(err);
}

/* Any hook may run the project's scripts, which an earlier apply may have changed. */
static void say_skipped_hook(const struct repository *repository)
{
    AUTO_FREE char *hooks = repository->hooks_path
                                ? git_setting_path(repository->work_tree, repository->hooks_path)
                                : path_join(repository->common_dir, "hooks");
    AUTO_FREE char *hook = hooks ? path_join(hooks, "pre-push") : NULL;
    if (hook && access(hook, X_OK) == 0)
        say("the hook %s is not run for a box's work", hook);
}

static int push(const struct shipment *shipment, struct error *err)
{
    AUTO_STRMAP struct strmap settings = { 0 };
    AUTO_FREE char *refspec = text_format("%s:refs/heads/%s", shipment->tip.text, shipment->branch);
    if (!refspec || repository_disable_hooks(&shipment->repository, &settings) < 0 ||
        strmap_set(&settings, "advice.pushUpdateRejected", "false") < 0)
        return fail_memory(err);
    struct git git = shipment_git(shipment);
    git.settings = &settings;
    say_skipped_hook(&shipment->repository);
    TRY(push_lfs_objects(shipment, &git, err));
    return git_call(&git,
                    GIT_ARGUMENTS("push", "--quiet", "--no-verify", "--no-follow-tags",
                                  "--recurse-submodules=no", "--", shipment->remote, refspec),
                    NULL, NULL, err);
}

/* The attempt is logged first, since a push cannot be taken back if the log then fails. */
int ship_push(const struct shipment *shipment, struct error *err)
{
    TRY(ship_record(shipment, "push_started", json_object(), err));
    if (push(shipment, err) < 0) {
        ship_record(shipment, "push_failed", json_object(), &(struct error){ 0 });
        return fail_within(err, "the push to %s failed", shipment->remote);
    }
    TRY(ship_record(shipment, "push", json_object(), err));
    return ship_remember(shipment, err);
}
