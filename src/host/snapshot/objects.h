/* Lends a box the git objects that its refs and index reach, and no others. */
#pragma once

#include "host/git/commits.h"
#include "host/git/repository.h"

/* Fills PACKS, the folder of packs that is lent to BOX_GIT. That is a .git which
 * box_repository_create has made from REPOSITORY, and in which no box has run yet. */
int objects_lend(const struct state *state, const struct repository *repository,
                 const struct box_git *box_git, int packs, struct error *err);
/* Makes the lent folder NAME beneath TO, with the objects of the one beneath FROM. */
int objects_share(int from, int to, const char *name);
