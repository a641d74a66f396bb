/* Pulls an image from a registry. skopeo does that in a helper box, through the broker.
 *
 *   pull.c         resolves the tag, downloads by digest, and hands the layout to host/image/
 *   pull_policy.c  what that box may reach
 */
#pragma once

#include "host/image/reference.h"
#include "host/state/box.h"
#include "lib/policy/policy.h"

/* As image_import, for a SOURCE that may also be docker://NAME. A name that was pulled before needs
 * no network, unless LOOKS_AGAIN asks what its tag stands for now. */
int image_obtain(const struct state *state, const struct policy *policy, const char *source,
                 bool looks_again, struct box *box, struct error *err);

/* Derives the helper box's policy from POLICY, that of the box which needs the image. The result
 * lists one secret at most: the login for REGISTRY. SKOPEO is the program's path. */
int pull_policy(const struct policy *policy, const struct authority *registry, const char *skopeo,
                struct policy *derived, struct error *err);
