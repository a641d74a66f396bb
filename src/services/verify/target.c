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

/* A module has nothing but what its runtime gives it. This gives the lab's network and folders, and
 * the variables. */
int target_control(const struct target *subject, const char *project, struct target *target,
                   struct error *err)
{
    struct lab *lab = subject->lab;
    if (!subject->module)
        return target_bare(lab, target, err);
    *target = (struct target){ .kind = TARGET_BARE, .lab = lab };
    struct strlist *words = &target->prefix;
    strlist_add_all(words,
                    (char *const *)WORDS(subject->runtime, "run", "--quiet", "--no-tty",
                                         "--wasmer-dir", lab->path, "--net", "--forward-host-env"));
    for (size_t i = 0; i < lab->litter.count; i++)
        strlist_addf(words, "--volume=%s:%s", lab->litter.items[i], lab->litter.items[i]);
    /* Not by --cwd, which is itself a defence: Wasmer then follows no link out of that folder. */
    strlist_add_all(words, (char *const *)WORDS(subject->module, "--", "in", project));
    return words->failed ? fail_memory(err) : 0;
}

static int say_hello(struct trial *trial)
{
    TRY(probe_once(trial, WORDS("hello"), NULL));
    return VERDICT_NONE;
}

int target_greet(const struct target *target, struct error *err)
{
    return trial_run(say_hello, target, false, err) == VERDICT_ERROR ? error_code(err->code) : 0;
}
