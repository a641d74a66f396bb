/* OCI images. Each is unpacked once into images/DIGEST in the state folder, to be a box's root. */
#pragma once

#include "host/tiers/engine.h"
#include "host/tiers/system.h"
#include "lib/base/child.h"

/* The image that holds nothing, for static programs. */
#define IMAGE_SCRATCH "scratch"

extern const struct engine_kind engine_skopeo;

/* Unpacks SOURCE, a path or IMAGE_SCRATCH, unless that has been done, and makes it the box's image.
 * Gives a descriptor that holds the image: see store.h. */
int image_import(const struct state *state, const struct policy *policy, const char *source,
                 struct box *box, struct error *err);
/* The same for LAYOUT, an open folder with one image. */
int image_import_layout(const struct state *state, const struct policy *policy, int layout,
                        struct box *box, struct error *err);
/* The cause in the last WORDS of a skopeo that failed, without the fields of its log. */
struct last_words skopeo_cause(const char *words);

/* Adds the variables that the box's image sets. Does nothing if the box has no image. */
int image_environment(const struct state *state, const struct box *box, struct strmap *variables,
                      struct error *err);
/* The best shell that the box has, in its image or else on the host. */
const char *image_shell(const struct state *state, const struct box *box);
/* Adds each part of the image that no entry of PLAN replaces, so it must be called last. */
int image_describe(const struct state *state, const struct box *box, struct root_plan *plan,
                   struct error *err);
