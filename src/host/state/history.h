/* A box's stored history: the state of the workspace when it was copied, and each apply since.
 * syncs.h has the syncs, and checkpoints.h the checkpoints. */
#pragma once

#include "host/state/box.h"
#include "lib/changeset/change.h"

#define LENT_IN_BOX "/run/cordon-git"

#define OBJECT_ID_MAX 64

struct origin_repository {
    char *path; /* of its work tree, in the workspace */
    uint32_t lent;
    char head[OBJECT_ID_MAX + 1];
    /* From format 3 on: a line "ID NAME" for each ref, sorted, and the ref that HEAD named. */
    struct strlist refs;
    char *branch; /* NULL if it is not known, and "" if HEAD was detached */
};

/* Distinguishes a folder from another that later replaces it. All 0 if it is not known. */
struct folder_identity {
    uint64_t inode;
    uint64_t birth;
};

/* Facts about the workspace at the time of the snapshot or the last sync, apart from its files. */
struct origin {
    struct strlist layers;   /* the large ignored folders; the Nth has the folder layer-N */
    struct strlist followed; /* paths that the host's git, or a hazard, refers to */
    uint32_t lent_count;     /* folders of git's objects, in lent/ */
    bool is_repository;
    bool uses_sha256;
    char head[OBJECT_ID_MAX + 1]; /* "" before the first commit */
    struct strlist tips;          /* what each ref pointed to */

    /* Format 1 stores none of the fields below. Loading it adds only the top repository. */
    struct folder_identity project;
    struct folder_identity git_folder;
    struct origin_repository *repositories;
    size_t repository_count;
    bool knows_index;        /* the next four fields were recorded */
    struct changes withheld; /* the files and folders that were hidden or unreadable */
    struct changes absent;   /* tracked files that git may leave out, as in a sparse checkout */
    struct changes gitlinks; /* the top repository's submodule pointers, as its index had them */
    struct strlist filters;  /* the filters that the top repository had settings for */
    uint32_t sync;           /* the sync that is in force, or 0 */
};

struct short_name {
    char text[32];
};

struct short_name numbered(const char *word, size_t number);
/* How many files there are from PREFIX1 on, with no gap. */
size_t numbered_count(int box_dir, const char *prefix);
struct short_name layer_name(size_t number);

/* False while the snapshot is being taken or the box is being removed, or if either was
 * interrupted. The gaps in a partial copy must never be mistaken for the box's own deletions. */
bool origin_is_complete(const struct box *box);
void origin_free(struct origin *origin);
int origin_add_repository(struct origin *origin, const char *path, uint32_t lent, const char *head);
const struct origin_repository *origin_repository_at(const struct origin *origin, const char *path);
int origin_save(int box_dir, const struct origin *origin, struct error *err);
/* A box with no snapshot has an empty origin. */
int origin_load(int box_dir, struct origin *origin, struct error *err);
/* Also fails while the box has pending edits. */
int origin_load_complete(const struct box *box, struct origin *origin, struct error *err);
/* Stores ORIGIN as that of its sync, and keeps the present one for a rewind. */
int origin_prepare(int box_dir, const struct origin *origin, struct error *err);
/* Appends the user's commit at the box's start and at each sync, once there has been a sync. */
int origin_list_heads(int box_dir, struct strlist *heads, struct error *err);
/* Puts the prepared origin of SYNC in force. */
int origin_switch(int box_dir, uint32_t sync, struct error *err);
/* True while a sync or rewind is under way or was interrupted: see host/checkpoint/pending.h. */
bool box_has_pending_edits(const struct box *box);
/* -EINPROGRESS if so, since the box's files may then not match its origin. */
int box_refuse_pending_edits(const struct box *box, struct error *err);

/* The base is a list of `after` versions: each file as it was copied, with the stamp of the copy,
 * and each folder that has ignore rules, with those rules as its content. */
int base_save(int box_dir, const struct changes *base, struct error *err);
int base_load(int box_dir, struct changes *base, struct error *err);
/* The base as the syncs that are in force have left it. An entry may then have no file. */
int base_load_synced(int box_dir, struct changes *base, struct error *err);

/* One apply. It has happened once its record exists, and is undone once the record is gone. */
struct apply_record {
    uint64_t pack;
    char digest[2 * HASH_BYTES + 1];
    struct changes taken;         /* the box's changes that were applied */
    struct changes steps;         /* what was done to the user's tree */
    char head[OBJECT_ID_MAX + 1]; /* the box's commit that was applied, or "" */
    char *branch;                 /* "" unless it went to a branch */
    char tip[OBJECT_ID_MAX + 1];  /* of that branch */
    /* The extended attributes of files that the steps remove or rename, as `after` contents. */
    struct changes attributes;
    uint32_t sync; /* that was in force */

    /* For a branch. Each is "" if there is none. */
    char previous[OBJECT_ID_MAX + 1]; /* its tip before this round */
    char commits[OBJECT_ID_MAX + 1];  /* the box's HEAD, unless its commits were squashed */
    char pushed[256];                 /* the remote that has this tip */
    char request[1024];               /* the address of its pull request */
};

/* Records are numbered from 1. */
struct short_name record_name(size_t number);
size_t record_count(int box_dir);
void record_free(struct apply_record *record);
int record_save(int box_dir, size_t number, const struct apply_record *record, struct error *err);
int record_load(int box_dir, size_t number, struct apply_record *record, struct error *err);

/* The files in large ignored folders that an undo has restored, as `after` versions. */
int restored_load(int box_dir, struct changes *restored, struct error *err);
/* Moves the entries of MORE into that stored list. */
int restored_add(int box_dir, struct changes *more, struct error *err);

/* All the applies so far, summed up. */
struct history {
    struct changes applied;  /* to the user's tree, and not synced since; these override the base */
    struct changes branched; /* to branches */
    struct strlist heads;
};

void history_free(struct history *history);
int history_load(int box_dir, struct history *history, struct error *err);
