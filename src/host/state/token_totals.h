/* A box's tokens as `cordon usage` prints them, and as a receipt states them. */
#pragma once

#include "host/state/token_usage.h"

/* The sum of each count that model_usage_to_json gives, and the entries under "models". */
json_t *token_totals_to_json(const struct token_usage *usage);
