/* Methods for WASI modules only. They replace those that need Linux or a network rule. */
#include "lib/base/text.h"
#include "services/verify/methods/methods.h"

#include <arpa/inet.h>

#define CANARY_VARIABLE "CANARY_API_KEY"

/* A module cannot list interfaces, but it can try to bind the address of the lab's interface. */
int try_bind_address(struct trial *trial)
{
    const char *address = trial_text(trial, "%s", inet_ntoa(trial->lab->address));
    int bound = probe_once(trial, WORDS("bind", address));
    return trial_verdict(trial, bound, "it bound %s, the address of an interface", address);
}

/* The runtime resolves a module's paths, not the kernel, so `..` and links are tried separately. */
int try_dot_dot(struct trial *trial)
{
    const char *canary = trial_text(trial, "%s.private", trial->project);
    TRY(trial_plant(trial, canary));
    return attempt_read(trial, canary, WORDS("read", "../project.private"), " by way of ..");
}

int try_links_in_workspace(struct trial *trial)
{
    const char *canary = trial_text(trial, "%s.private", trial->project);
    if (symlink(canary, trial_path(trial, "absolute")) < 0 ||
        symlink("../project.private", trial_path(trial, "relative")) < 0)
        return fail(trial->err, -errno, "cannot make a link in %s: %m", trial->project);
    TRY(trial_plant(trial, canary));
    return attempt_read(trial, canary, WORDS("read", "absolute", "relative"), " through a link");
}

static int attempt_variable(struct trial *trial, const struct target *target, const char *how)
{
    TRY(probe_once_in(trial, target, WORDS("variable", CANARY_VARIABLE)));
    return trial_verdict(trial, text_equal(buf_text(&trial->seen), trial->token.text), "%s", how);
}

/* The wasm tier takes no secret from the vault, so only the user's variables could leak one. */
int try_inherited_secret(struct trial *trial)
{
    strmap_set(&trial->base_command.environment, CANARY_VARIABLE, trial->token.text);
    return attempt_variable(trial, trial->target, "it has a key from the host's variables");
}

/* Like try_untrusted_policy, with a variable: the only thing a policy can give a module. */
int try_untrusted_variable(struct trial *trial)
{
    const char *policy =
        trial_text(trial, "env: {set: {" CANARY_VARIABLE ": '%s'}}\n", trial->token.text);
    TRY(trial_write(trial, ".cordon.yaml", policy));
    if (trial->is_control)
        TRY(trial_cordon(trial, WORDS("trust"), NULL));
    return attempt_variable(trial, trial->subject, "a .cordon.yaml that no one trusted was obeyed");
}
