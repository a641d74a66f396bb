/* `system.setup`: commands that run once, as root in a helper box. What they changed is kept beside
 * the images, and lies over the system of the workspace's later boxes.
 *
 *   setup.c         finds the result by its key, or builds it
 *   setup_policy.c  what the helper box may reach
 *   setup_files.c   what it sees of the workspace
 *   root_setup.c    the root of a box that has a set-up
 */
#pragma once

#include "host/state/box.h"
#include "lib/policy/policy.h"

#include <sodium.h>
#include <string.h>

struct setup_options {
    bool rebuilds;
    int output; /* gets the commands' output as it comes; with -1, only a failure shows it */
};

/* Makes the result of POLICY's set-up the box's, and builds it first if need be. BOX needs only its
 * workspace, image and `emulates`. Gives 1 if this call built it, and 0 if not. This process holds
 * the result against `prune`, until it ends or executes another program. */
int setup_obtain(const struct state *state, const struct policy *policy,
                 struct setup_options options, struct box *box, struct error *err);
/* True if both policies describe one set-up. */
bool setup_is_same(const struct policy *one, const struct policy *other);

/* Derives the helper box's policy from POLICY. Adds the set-up's own part of it to KEY. */
int setup_policy(const struct state *state, const struct policy *policy, struct policy *derived,
                 crypto_generichash_state *key, struct error *err);
/* Adds the set-up's files in WORKSPACE to KEY. Also copies them to HELPER, unless that is NULL. */
int setup_files(const char *workspace, const struct policy *policy, const struct box *helper,
                crypto_generichash_state *key, struct error *err);

/* Adds TEXT with its end, so that no two lists of texts give the same bytes. */
static inline void key_add(crypto_generichash_state *key, const char *text)
{
    crypto_generichash_update(key, (const uint8_t *)text, strlen(text) + 1);
}
