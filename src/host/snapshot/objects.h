/* Gives a box, read-only, the git objects that its refs and index reach, and no others. They are
 * hard links to cached packs, in a numbered folder of the box's LENT_FOLDER. */
#pragma once

#include "host/git/box_git.h"
#include "host/git/repository.h"

/* Fills PACKS, the folder of packs for BOX_GIT. box_repository_create must have made BOX_GIT from
 * REPOSITORY, and the box must not have run yet. */
int objects_lend(const struct state *state, const struct repository *repository,
                 const struct box_git *box_git, bool with_staged, int packs, struct error *err);
/* Makes the folder of objects NAME beneath TO, with links to the files of NAME beneath FROM. */
int objects_share(int from, int to, const char *name);
