/* Variables in Compose files, Dockerfiles and devcontainer.json. The caller's environment is never
 * used, so a grade depends on files alone. HOME becomes ~, the project's folder becomes ".", and a
 * variable with no value and no default stays as ${NAME} and marks its node as unresolved. */
#pragma once

#include "confined/scan/lookup.h"
#include "lib/base/json.h"

/* Each gives a copy of TREE with all text expanded. This one reads ${NAME} and ${NAME:-default}. */
const struct node *expand_with(struct scan *scan, const struct node *tree, json_t *values);
/* As expand_with, with the values from the .env in the folder of the file ENV_BESIDE. */
const struct node *expand_compose(struct scan *scan, const struct node *tree,
                                  const char *env_beside);
const struct node *expand_devcontainer(struct scan *scan, const struct node *tree);
