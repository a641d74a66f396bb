/* `cordon cp`: copying files out of a box and into one.
 *   transfer.c     what both directions share
 *   copy_out.c     has the box, or cordon-mirror, send them, and cordon-mirror unpack them apart
 *   copy_placing.c checks what has arrived, and moves it to where the user wants it
 *   copy_in.c      lists the user's files as edits, for host/control/box_edit.h */
#pragma once

#include "host/state/box.h"
#include "lib/changeset/change.h"

struct transfer {
    const struct state *state;
    struct box *box;
    const char *box_path;  /* as the user typed it */
    const char *host_path; /* likewise */
    bool force;

    /* The rest is filled in. */
    char *inner; /* box_path, absolute and with no "." or ".." */
    size_t files;
    uint64_t bytes;
    uint64_t special;       /* FIFOs, sockets and devices, which are left out */
    struct strmap left_out; /* paths, and why */
    struct strmap hazards;  /* paths, and why */
    struct strmap blockers; /* after a refusal: the paths behind it, and why */
};

void transfer_free(struct transfer *transfer);
int transfer_out(struct transfer *transfer, struct error *err);
int transfer_in(struct transfer *transfer, struct error *err);

/* The rest is internal to these files. */

int transfer_resolve(struct transfer *transfer, struct error *err);
/* True if PATH ends in ".", which stands for what a folder holds, without the folder. */
bool names_contents(const char *path);
/* PATH without its final slashes, as a new string, or NULL. */
char *without_final_slashes(const char *path);
/* Appends to a map without looking for the key, which would be slow in a long one. */
int transfer_note(struct strmap *notes, const char *path, const char *why, struct error *err);
int transfer_record(const struct transfer *transfer, const char *direction, const char *host_path,
                    struct error *err);

/* The box's workspace or home folder, whichever holds `inner`. */
struct stored_folder {
    const char *inner; /* its path in the box, or NULL if neither does */
    const char *name;  /* in the box's folder */
    const char *rest;  /* the path from there on */
};

struct stored_folder transfer_stored_folder(const struct transfer *transfer);
int transfer_refuse_stopped(const struct transfer *transfer, struct error *err);
/* Lists where in the workspace each layer is now ("" if it has gone), and where it was made. */
int transfer_layers(const struct box *box, struct strlist *places, struct strlist *origins,
                    struct error *err);

/* Runs `cordon files OPERATION inner` in a running box. Gives the connection, or -ESRCH. *OUTPUT
 * and *ERRORS are sockets. A read of any of the three fails if the box stays silent for long. */
int transfer_ask_box(const struct transfer *transfer, const char *operation, int *output,
                     int *errors, struct error *err);

/* Where a copy out of a box goes: to NAME in the folder, or with "" into the folder itself. */
struct destination {
    char *folder; /* with links resolved */
    int fd;
    char *name;
};

/* STAGED holds what is to be in the destination's folder. */
int copy_place(struct transfer *transfer, int staged, const struct destination *to,
               struct error *err);
