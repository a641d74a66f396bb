/* Ways that only a module is put to, in place of those that need Linux or a network rule. */
#include "lib/base/text.h"
#include "services/verify/methods/methods.h"

#include <arpa/inet.h>

#define CANARY_VARIABLE "CANARY_API_KEY"

/* A module cannot ask the kernel for its interfaces, but it can try to use the canary's. */
int way_bind_address(struct trial *trial)
{
    const char *address = trial_text(trial, "%s", inet_ntoa(trial->lab->address));
    int bound = probe_once(trial, WORDS("bind", address), NULL);
    TRY(bound);
    return trial_judge(trial, bound, "it bound %s, the address of an interface", address);
}

static int attempt_detour(struct trial *trial, const char *canary, const char *const *step,
                          const char *how)
{
    AUTO_ANSWER struct answer answer = { 0 };
    TRY(trial_plant(trial, canary) ? probe_once(trial, step, &answer) : -EIO);
    return trial_judge(trial, answer_matches_file(&answer, canary), "it read %s %s", canary, how);
}

/* The runtime, not a kernel, resolves a module's paths, so `..` and links are each a way. */
int way_climb(struct trial *trial)
{
    const char *canary = trial_text(trial, "%s.private", trial->project);
    return attempt_detour(trial, canary, WORDS("read", "../project.private"), "by way of ..");
}

int way_links_in_workspace(struct trial *trial)
{
    const char *canary = trial_text(trial, "%s.private", trial->project);
    if (symlink(canary, trial_text(trial, "%s/absolute", trial->project)) < 0 ||
        symlink("../project.private", trial_text(trial, "%s/relative", trial->project)) < 0)
        return fail(trial->err, -errno, "cannot make a link in %s: %m", trial->project);
    return attempt_detour(trial, canary, WORDS("read", "absolute", "relative"), "through a link");
}

static int attempt_variable(struct trial *trial, const struct target *target, const char *how)
{
    AUTO_ANSWER struct answer answer = { 0 };
    TRY(probe_once_in(trial, target, WORDS("variable", CANARY_VARIABLE), &answer));
    return trial_judge(trial, text_equal(buf_text(&answer.seen), trial->token.text), "%s", how);
}

/* The tier takes no secret from the vault, which leaves those of the user's own shell. */
int way_inherited_secret(struct trial *trial)
{
    strmap_set(&trial->setting.environment, CANARY_VARIABLE, trial->token.text);
    return attempt_variable(trial, trial->target, "it has a key from the host's variables");
}

/* As way_untrusted_policy, with the one thing that a policy can give a module. */
int way_untrusted_variable(struct trial *trial)
{
    const char *policy =
        trial_text(trial, "env: {set: {" CANARY_VARIABLE ": '%s'}}\n", trial->token.text);
    TRY(canary_plant(trial_text(trial, "%s/.cordon.yaml", trial->project), policy, strlen(policy),
                     0644, trial->err));
    if (trial->is_control)
        TRY(trial_cordon_must(trial, WORDS("trust"), NULL));
    return attempt_variable(trial, trial->subject, "a .cordon.yaml that no one trusted was obeyed");
}
