/* The project policies that the user has read and trusted. Each has a pin, trust/HASH.json in the
 * state folder, where HASH is the SHA-256 of the workspace's path. */
#pragma once

#include "host/state/state.h"
#include "lib/base/json.h"

#define PROJECT_POLICY ".cordon.yaml"

struct pin {
    char sha256[65]; /* "" if there is no pin */
    bool has_text;   /* false for a pin of format 1 */
    struct buf text;
};

void pin_free(struct pin *pin);
/* Gives -EBADMSG if the pin is damaged. A missing pin is no error. */
int pin_read(const struct state *state, const char *workspace, struct pin *pin, struct error *err);
bool pin_matches(const struct pin *pin, const struct buf *content);

int trust_pin(const struct state *state, const char *workspace, const struct buf *content,
              struct error *err);
/* Gives 1 if there was a pin, else 0. */
int trust_revoke(const struct state *state, const char *workspace, struct error *err);
/* The workspaces that have a pin, sorted. */
int trust_list(const struct state *state, struct strlist *workspaces, struct error *err);
