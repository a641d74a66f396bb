/* Policy files and profiles: finding them, reading them, and following `extends`. */
#pragma once

#include "host/state/state.h"
#include "lib/policy/merge.h"

#define PROFILE_FOLDER "profiles"

/* The work of building one policy from its sources. */
struct gathering {
    const struct state *state;
    struct policy *policy;
    struct strlist open_profiles; /* the chain of `extends` that is being followed */
    size_t files_read;
    struct error *err;
};

/* Reads at most DOCUMENT_MAX bytes. */
int policy_file_read(const char *path, struct buf *content, struct error *err);
/* Merges DOCUMENT, which was read from PATH, after the profiles that it extends. */
int gather_document(struct gathering *gathering, const char *path, const struct node *document,
                    unsigned rights);
int gather_content(struct gathering *gathering, const char *path, const struct buf *content,
                   unsigned rights);
int gather_file(struct gathering *gathering, const char *path, unsigned rights);
/* The user's profile of that name if there is one, else Cordon's. */
int gather_profile(struct gathering *gathering, const char *name, unsigned rights);
