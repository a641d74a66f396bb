/* Which project policies the user has read and pinned: trust/HASH.json in the state folder, where
 * HASH is of the workspace's path. */
#pragma once

#include "host/state/state.h"
#include "lib/base/json.h"

#define PROJECT_POLICY ".cordon.yaml"

struct pin {
    char sha256[65]; /* "" if there is no pin */
    bool has_text;   /* format 1 has none */
    struct buf text;
};

void pin_free(struct pin *pin);
/* -EBADMSG if it is damaged. */
int pin_read(const struct state *state, const char *workspace, struct pin *pin, struct error *err);
bool pin_matches(const struct pin *pin, const struct buf *content);

int trust_pin(const struct state *state, const char *workspace, const struct buf *content,
              struct error *err);
/* Gives 1 if there was a pin, else 0. */
int trust_revoke(const struct state *state, const char *workspace, struct error *err);
/* The workspaces that have a pin, sorted. */
int trust_list(const struct state *state, struct strlist *workspaces, struct error *err);
