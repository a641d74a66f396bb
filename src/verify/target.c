#include "verify/target.h"

#include "verify/trial.h"

void target_free(struct target *target)
{
    strlist_free(&target->prefix);
    free(take_ptr(&target->policy));
}

int target_bare(struct lab *lab, struct target *target, struct error *err)
{
    *target = (struct target){ .kind = TARGET_BARE, .lab = lab };
    return strlist_add(&target->prefix, lab->probe) < 0 ? fail_memory(err) : 0;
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
