/* Checks that the folder at a box's path is still the project that the box was made from. */
#pragma once

#include "host/state/box.h"
#include "host/state/history.h"

/* Records in ORIGIN the identity of the folder ROOT and of its .git. */
void project_identify(int root, struct origin *origin);
/* -ESTALE if another folder or repository has taken the project's place. */
int project_check(const struct box *box, struct error *err);
/* True if the user's HEAD has moved since the box's start or last sync. */
bool project_is_at_other_commit(const struct box *box);
/* Makes FOLDER the box's workspace from now on. */
int project_relocate(const struct state *state, struct box *box, const char *folder,
                     struct error *err);
