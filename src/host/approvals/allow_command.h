/* The `cordon allow` that lifts a refusal, as it is suggested to a person. */
#pragma once

#include "host/state/box.h"
#include "lib/policy/host.h"
#include "lib/policy/policy.h"

struct allow_command {
    char text[sizeof "cordon allow  ''" + BOX_NAME_MAX + sizeof(struct authority_text)];
};

/* The box chose PLACE, a HOST:PORT. The text is safe to paste into a shell, or else "". */
struct allow_command allow_command(const char *box, const char *place);

/* True if POLICY allows all of PLACE, so that a refusal there has been lifted since. */
bool place_is_open(const struct policy *policy, const char *place);
