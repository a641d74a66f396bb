/* A box's stored checkpoints. Each lists only what changed since the one before, so the files of
 * checkpoint N are the base with the lists up to N laid over it. Unlike any other list of changes,
 * these include what lies in .git. A file that a checkpoint could not hold has no pack. */
#pragma once

#include "lib/changeset/change.h"

struct checkpoint {
    uint32_t number;
    uint32_t previous; /* the number that `changes` start from */
    int64_t time;      /* nanoseconds, by the file system's clock */
    bool is_timed;     /* and so may be thinned out */
    char *label;       /* "" for none */
    uint32_t sync;     /* the sync that was in force, as in struct origin */
    uint32_t files;    /* that differ from checkpoint 0, outside .git */
    struct changes changes;
};

struct checkpoints {
    /* Oldest first. The first is number 0, and lists the files of .git that the box was given. */
    struct checkpoint *items;
    size_t count;
    bool lacks_first_git; /* that list was not recorded, as in a box from an earlier release */
};

void checkpoint_free(struct checkpoint *checkpoint);
void checkpoints_free(struct checkpoints *all);
int checkpoints_load(int box_dir, struct checkpoints *all, struct error *err);
/* The highest number, or a negative errno. */
int checkpoints_newest(int box_dir);
/* DIR is the box's CHECKPOINTS_FOLDER. */
int checkpoint_save(int dir, const struct checkpoint *checkpoint, struct error *err);
void checkpoint_unlink(int dir, uint32_t number);

/* Makes SUM, which leads from one state to a second, lead on through LATER to a third. */
int changes_continue(struct changes *sum, const struct changes *later);
/* The changes from the checkpoint at position FROM to the one at TO, which may be the earlier. */
int checkpoints_compare(const struct checkpoints *all, size_t from, size_t to, struct changes *sum);
/* False for a file whose content was not kept. */
bool version_is_held(const struct version *version);
/* True for a path in .git that no checkpoint holds. */
bool checkpoint_skips_in_git(const char *path);
/* False for a change that no diff shows: one in .git, or only to a file's permissions. */
bool change_is_shown(const struct change *change);
