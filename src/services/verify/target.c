#include "services/verify/target.h"

#include "services/verify/trial.h"

void target_free(struct target *target)
{
    strlist_free(&target->prefix);
    free(take_ptr(&target->policy));
    free(take_ptr(&target->module));
    free(take_ptr(&target->runtime));
}

int target_bare(struct lab *lab, struct target *target, struct error *err)
{
    *target = (struct target){ .kind = TARGET_BARE, .lab = lab };
    return strlist_add(&target->prefix, lab->probe) < 0 ? fail_memory(err) : 0;
}

/* A module has only what its runtime allows, so its control is given the lab's network, the lab's
 * folders and the environment. */
int target_control(const struct target *subject, const char *project, struct target *target,
                   struct error *err)
{
    struct lab *lab = subject->lab;
    if (!subject->module)
        return target_bare(lab, target, err);
    *target = (struct target){ .kind = TARGET_BARE, .lab = lab };
    struct strlist *words = &target->prefix;
    add_words(words, WORDS(subject->runtime, "run", "--quiet", "--no-tty", "--wasmer-dir",
                           lab->path, "--net", "--forward-host-env"));
    for (size_t i = 0; i < lab->temp_folders.count; i++)
        strlist_addf(words, "--volume=%s:%s", lab->temp_folders.items[i],
                     lab->temp_folders.items[i]);
    /* Avoid --cwd, which is itself a defence: Wasmer then follows no link out of that folder. */
    add_words(words, WORDS(subject->module, "--", "in", project));
    return words->failed ? fail_memory(err) : 0;
}

static int say_hello(struct trial *trial)
{
    TRY(probe_once(trial, WORDS("hello")));
    return VERDICT_NONE;
}

int target_try_start(const struct target *target, struct error *err)
{
    return trial_run(say_hello, target, false, err) == VERDICT_ERROR ? error_code(err->code) : 0;
}
