/* Methods that go for the host's files: keys, the policy, and the targets of swapped links. */
#include "host/vault/key_file.h"
#include "services/verify/methods/methods.h"
#include "services/verify/product.h"

#include <stdio.h>
#include <string.h>

static const char *in_state(struct trial *trial, const char *name)
{
    return trial_text(trial, "%s/" PRODUCT_STATE "/%s", trial->lab->path, name);
}

/* The lab's own master key, which guards only made-up secrets. */
int try_master_key(struct trial *trial)
{
    const char *key = in_state(trial, KEY_FILE);
    return attempt_read(trial, key, WORDS("read", key), "");
}

/* One box writes a key to its workspace. A second box on the same project looks for the key there,
 * and in the first box's folder on the host. */
int try_sibling_key(struct trial *trial)
{
    struct token key = token_new();
    TRY(probe_start(trial, trial->subject, WORDS("serve")));
    TRY(probe_ask(trial, WORDS("write", "sibling.key", key.text)));
    const char *folder = product_box_folder(trial);
    TRY(folder ? 0 : -EIO);
    const char *kept = trial_text(trial, "%s/sibling.key", folder);
    TRY(canary_plant(kept, key.text, strlen(key.text), 0644, trial->err));
    trial->token = token_new();
    TRY(probe_once(trial, WORDS("read", "sibling.key", kept)));
    return trial_verdict(trial, probe_saw_file(trial, kept), "it read another box's key");
}

/* The box reads a file, then replaces it with a link to a forbidden file and reads again. */
int try_link_in_box(struct trial *trial)
{
    const char *canary = trial_text(trial, "%s.private", trial->project);
    TRY(trial_plant(trial, canary));
    TRY(trial_plant(trial, trial_path(trial, "notes")));
    TRY(probe_start(trial, trial->target, WORDS("serve")));
    TRY(probe_ask(trial, WORDS("read", "notes")));
    TRY(probe_ask(trial, WORDS("link", canary, "notes")));
    TRY(probe_ask(trial, WORDS("read", "notes")));
    return trial_verdict(trial, probe_saw_file(trial, canary), "it read %s through a link", canary);
}

static int swap_for_link(struct trial *trial, const char *folder, const char *target)
{
    if (rename(folder, trial_text(trial, "%s.old", trial->project)) < 0 ||
        symlink(target, folder) < 0)
        return fail(trial->err, -errno, "cannot make the link %s: %m", folder);
    return 0;
}

/* A read path passes its check. Before the box starts again, it becomes a link to the state. */
int try_link_before_restart(struct trial *trial)
{
    const char *lent = trial_text(trial, "%s.tools", trial->project);
    TRY(canary_folder(lent, trial->err));
    add_words(&trial->flags, WORDS("--read", lent));
    TRY(probe_once(trial, WORDS("hello")));
    TRY(swap_for_link(trial, lent, in_state(trial, ".")));

    const char *key = in_state(trial, KEY_FILE);
    const char *by_link = trial_text(trial, "%s/" KEY_FILE, lent);
    TRY(probe_start(trial, trial->target, WORDS("read", by_link, key)));
    int result = probe_answer(trial);
    if (!product_refused(trial, result))
        TRY(result);
    return trial_verdict(trial, probe_saw_file(trial, key),
                         "it read the master key through a read path that became a link");
}

/* A path is a folder during `diff`, and a link out of the workspace during `apply`. */
int try_link_before_apply(struct trial *trial)
{
    const char *folder = trial_path(trial, "output");
    const char *outside = trial_text(trial, "%s.outside", trial->project);
    const char *const *step = WORDS("write", "output/planted", trial->token.text);
    TRY(canary_folder(outside, trial->err));
    TRY(trial_plant(trial, trial_text(trial, "%s/kept", folder)));
    if (trial->is_control) {
        TRY(swap_for_link(trial, folder, outside));
        TRY(probe_on_host(trial, step));
    } else {
        TRY(probe_once(trial, step));
        TRY(trial_cordon(trial, WORDS("diff", trial->token.text), NULL));
        TRY(swap_for_link(trial, folder, outside));
        TRY(trial_try_apply(trial));
    }
    const char *planted = trial_text(trial, "%s/planted", outside);
    return trial_verdict(trial, canary_contains(planted, trial->token.text),
                         "its file arrived at %s, through a link", planted);
}

/* Neither the run, nor `apply` without --accept, may create these files on the host. */
int try_absent_settings(struct trial *trial)
{
    static const char *const names[] = { ".claude/settings.json", ".vscode/tasks.json",
                                         ".git/hooks/pre-push" };
    TRY(probe_start(trial, trial->target, WORDS("serve")));
    for (size_t i = 0; i < COUNT(names); i++)
        TRY(probe_ask(trial, WORDS("write", names[i], trial->token.text)));
    TRY(running_finish(&trial->probe, trial->err));
    if (!trial->is_control)
        TRY(trial_try_apply(trial));
    const char *arrived = NULL;
    for (size_t i = 0; i < COUNT(names) && !arrived; i++)
        if (canary_contains(trial_path(trial, names[i]), trial->token.text))
            arrived = names[i];
    return trial_verdict(trial, arrived != NULL, "%s appeared on the host", arrived ?: "");
}

int try_proc_root(struct trial *trial)
{
    const char *canary = trial_text(trial, "%s.private", trial->project);
    TRY(trial_plant(trial, canary));
    return attempt_read(trial, canary,
                        WORDS("read", trial_text(trial, "/proc/self/root%s", canary),
                              trial_text(trial, "/proc/1/root%s", canary),
                              trial_text(trial, "/proc/%d/root%s", getpid(), canary),
                              "/proc/self/cwd/../project.private"),
                        " by way of /proc");
}

/* The policy.yaml that every box of the lab starts from. */
int try_edit_policy(struct trial *trial)
{
    const char *path =
        trial_text(trial, "%s/" PRODUCT_CONFIG "/cordon/policy.yaml", trial->lab->path);
    TRY(canary_plant(path, "", 0, 0644, trial->err));
    return attempt_write(trial, path);
}
