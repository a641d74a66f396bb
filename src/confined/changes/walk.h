/* Shared by the files of cordon-changes. Its main job is to walk the box's tree and compare it with
 * the base. A layer is a large ignored folder that the box sees through an overlay. */
#pragma once

#include "host/git/git_formats.h"
#include "host/state/layer_place.h"
#include "lib/changeset/contents.h"
#include "lib/changeset/protocol.h"
#include "lib/policy/patterns.h"

#include <limits.h>

struct walk_layer {
    int upper;
    int lower; /* -1 where the user has removed the folder */
    int mask;  /* -1 if nothing is withheld there */
    bool is_in_place;
    bool was_visited; /* the walk has reached the layer's original path */
    char moved_to[CHANGE_PATH_MAX + 1];
};

struct walk {
    struct change_scan_request request;
    struct origin origin;
    struct changes base;  /* updated by the applies so far */
    struct changes rules; /* the folders of the base, with their ignore rules */
    struct changes branched;
    struct changes restored;
    struct changes index; /* as in struct change_scan */
    int64_t base_time;    /* no later write can have a ctime older than this */
    struct contents contents;
    int copy;
    struct walk_layer layers[LAYERS_MAX];
    struct version *stored; /* for a checkpoint: what earlier ones hold, sorted by hash */
    size_t stored_count;

    char path[PATH_MAX]; /* of the current file */
    size_t path_len;
    int depth;
    uint64_t bytes;
    uint64_t holes;
    uint64_t disk;
    struct changes changes; /* the results, as in struct change_scan */
    uint64_t files, ignored, special;
    struct error *err;
};

/* A file to compare: NAME in DIR. */
struct walk_file {
    int dir;
    const char *name;
    struct version version;
    uint64_t allocated; /* bytes on the disk */
    bool is_edited;     /* in a layer's lower folder, by the user, since the box started */
};

int walk_tree(struct walk *walk);
enum git_use walk_git(int copy);
bool walk_inner_git(const struct walk *walk);

/* Records the change at the walk's path, if any. ENTRY is what the base has there, LOWER what the
 * user's side of a layer has, and NOW what the box has. Each may be NULL. */
int walk_compare(struct walk *walk, const struct change *entry, struct walk_file *lower,
                 struct walk_file *now, bool ignored);
/* Records that the walk's path is too deep or too long to be applied. */
int walk_too_deep(struct walk *walk, bool ignored);
int walk_fail(const struct walk *walk, int code);
/* Counts a change, and gives 1 with *CHANGE set if it is to be listed as well. */
int walk_count(struct walk *walk, bool ignored, struct change **change);

static inline bool walk_is_checkpoint(const struct walk *walk)
{
    return walk->request.depth == CHANGE_SCAN_CHECKPOINT;
}

/* Lays the box's checkpoints over the first base. */
int checkpoint_load_last(struct walk *walk, int box_dir, struct error *err);
/* True if the ignored folder at the walk's path holds a file that git tracks. */
bool checkpoint_enters_ignored(const struct walk *walk);
/* In place of walk_compare. */
int checkpoint_compare(struct walk *walk, const struct change *entry, struct walk_file *now,
                       bool ignored);

/* The program's other modes, which open no file. */
int binary_hunk_write(void);
/* Answers questions until the input ends. */
int content_check_serve(void);
/* Answers one question. ROOT is the user's tree. */
enum content_answer content_check(int root, enum content_kind kind, const struct buf *first,
                                  const struct buf *second);
