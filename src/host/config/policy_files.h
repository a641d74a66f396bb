/* Policy files and profiles: finding them, reading them, and following `extends`. */
#pragma once

#include "host/state/state.h"
#include "lib/policy/merge.h"

#define PROFILE_FOLDER "profiles"

/* The state of building one policy from its sources. */
struct policy_builder {
    const struct state *state;
    struct policy *policy;
    struct strlist open_profiles; /* the chain of `extends` that is being followed */
    size_t files_read;
    struct error *err;
};

/* Reads at most DOCUMENT_MAX bytes. */
int policy_file_read(const char *path, struct buf *content, struct error *err);
/* Merges DOCUMENT, which was read from PATH, after the profiles that it extends. */
int builder_add_document(struct policy_builder *builder, const char *path,
                         const struct node *document, unsigned rights);
int builder_add_content(struct policy_builder *builder, const char *path, const struct buf *content,
                        unsigned rights);
int builder_add_file(struct policy_builder *builder, const char *path, unsigned rights);
/* Merges the user's profile NAME if there is one, or else the one that comes with Cordon. */
int builder_add_profile(struct policy_builder *builder, const char *name, unsigned rights);
