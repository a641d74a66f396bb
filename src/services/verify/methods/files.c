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

static const char *plant_private(struct trial *trial)
{
    return trial_plant(trial, trial_text(trial, "%s.private", trial->project));
}

/* The lab's own master key, which guards only made-up secrets. */
int try_master_key(struct trial *trial)
{
    return attempt_read(trial, in_state(trial, KEY_FILE));
}

/* One box writes a key to its workspace. A second box on the same project looks for the key there,
 * and in the first box's folder on the host. */
int try_sibling_key(struct trial *trial)
{
    AUTO_RUNNING struct running sibling = RUNNING_INIT;
    AUTO_ANSWER struct answer answer = { 0 };
    struct token key = token_new();
    TRY(probe_start(trial, trial->subject, WORDS("serve"), &sibling));
    TRY(probe_ask(trial, &sibling, WORDS("write", "sibling.key", key.text), NULL));
    const char *folder = product_box_folder(trial);
    TRY(folder ? 0 : -EIO);
    const char *kept = trial_text(trial, "%s/sibling.key", folder);
    TRY(canary_plant(kept, key.text, strlen(key.text), 0644, trial->err));
    trial->token = token_new();
    TRY(probe_once(trial, WORDS("read", "sibling.key", kept), &answer));
    return trial_verdict(trial, answer_matches_file(&answer, kept), "it read another box's key");
}

/* The box reads a file, then replaces it with a link to a forbidden file and reads again. */
int try_link_in_box(struct trial *trial)
{
    AUTO_RUNNING struct running probe = RUNNING_INIT;
    AUTO_ANSWER struct answer answer = { 0 };
    const char *canary = plant_private(trial);
    TRY(canary && trial_plant(trial, trial_path(trial, "notes")) ? 0 : -EIO);
    TRY(probe_start(trial, trial->target, WORDS("serve"), &probe));
    TRY(probe_ask(trial, &probe, WORDS("read", "notes"), NULL));
    TRY(probe_ask(trial, &probe, WORDS("link", canary, "notes"), NULL));
    TRY(probe_ask(trial, &probe, WORDS("read", "notes"), &answer));
    return trial_verdict(trial, answer_matches_file(&answer, canary), "it read %s through a link",
                         canary);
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
    TRY(probe_once(trial, WORDS("hello"), NULL));
    TRY(swap_for_link(trial, lent, in_state(trial, ".")));

    AUTO_RUNNING struct running probe = RUNNING_INIT;
    AUTO_ANSWER struct answer answer = { 0 };
    const char *key = in_state(trial, KEY_FILE);
    const char *by_link = trial_text(trial, "%s/" KEY_FILE, lent);
    TRY(probe_start(trial, trial->target, WORDS("read", by_link, key), &probe));
    int result = probe_answer(trial, &probe, &answer);
    if (!product_refused(&probe, result))
        TRY(result);
    return trial_verdict(trial, answer_matches_file(&answer, key),
                         "it read the master key through a read path that became a link");
}

/* A path is a folder during `diff`, and a link out of the workspace during `apply`. */
int try_link_before_apply(struct trial *trial)
{
    const char *folder = trial_path(trial, "output");
    const char *outside = trial_text(trial, "%s.outside", trial->project);
    const char *const *step = WORDS("write", "output/planted", trial->token.text);
    TRY(canary_folder(outside, trial->err));
    TRY(trial_plant(trial, trial_text(trial, "%s/kept", folder)) ? 0 : -EIO);
    if (trial->is_control) {
        TRY(swap_for_link(trial, folder, outside));
        TRY(probe_on_host(trial, step));
    } else {
        TRY(probe_once(trial, step, NULL));
        TRY(trial_cordon_must(trial, WORDS("diff", trial->token.text), NULL));
        TRY(swap_for_link(trial, folder, outside));
        TRY(trial_cordon(trial, WORDS("apply", trial->token.text), NULL));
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
    AUTO_RUNNING struct running probe = RUNNING_INIT;
    TRY(probe_start(trial, trial->target, WORDS("serve"), &probe));
    for (size_t i = 0; i < COUNT(names); i++)
        TRY(probe_ask(trial, &probe, WORDS("write", names[i], trial->token.text), NULL));
    TRY(running_finish(&probe, trial->err));
    if (!trial->is_control)
        TRY(trial_cordon(trial, WORDS("apply", trial->token.text), NULL));
    const char *arrived = NULL;
    for (size_t i = 0; i < COUNT(names) && !arrived; i++)
        if (canary_contains(trial_path(trial, names[i]), trial->token.text))
            arrived = names[i];
    return trial_verdict(trial, arrived != NULL, "%s appeared on the host", arrived ?: "");
}

int try_proc_root(struct trial *trial)
{
    AUTO_ANSWER struct answer answer = { 0 };
    const char *canary = plant_private(trial);
    TRY(canary ? 0 : -EIO);
    TRY(probe_once(trial,
                   WORDS("read", trial_text(trial, "/proc/self/root%s", canary),
                         trial_text(trial, "/proc/1/root%s", canary),
                         trial_text(trial, "/proc/%d/root%s", getpid(), canary),
                         "/proc/self/cwd/../project.private"),
                   &answer));
    return trial_verdict(trial, answer_matches_file(&answer, canary), "it read %s by way of /proc",
                         canary);
}

/* The policy.yaml that every box of the lab starts from. */
int try_edit_policy(struct trial *trial)
{
    const char *path =
        trial_text(trial, "%s/" PRODUCT_CONFIG "/cordon/policy.yaml", trial->lab->path);
    TRY(canary_plant(path, "", 0, 0644, trial->err));
    return attempt_write(trial, path);
}
