/* Variables in Compose files, Dockerfiles and devcontainer.json. The caller's environment is never
 * used, so a grade depends on files alone. HOME becomes ~, the project's folder becomes ".", and a
 * variable with no value and no default stays as ${NAME} and marks its node as unresolved. */
#pragma once

#include "confined/scan/lookup.h"
#include "lib/base/json.h"

/* Each gives a copy of TREE with every text expanded. This one takes the shell's ${NAME:-default}.
 */
const struct node *expand_with(struct scan *scan, const struct node *tree, json_t *values);
/* The same, with the values in the .env beside ENV_BESIDE. */
const struct node *expand_compose(struct scan *scan, const struct node *tree,
                                  const char *env_beside);
const struct node *expand_devcontainer(struct scan *scan, const struct node *tree);
