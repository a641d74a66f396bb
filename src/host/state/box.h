/* A box's folder, boxes/ID in the state folder, and its record, box.json. */
#pragma once

#include "host/state/state.h"
#include "lib/base/box_folder.h"
#include "lib/base/json.h"

#include <time.h>

#define BOX_ID_LENGTH 12
#define BOX_NAME_MAX 63
#define IMAGE_ID_MAX 64
#define NO_EXIT_CODE (-1)

struct box {
    char id[BOX_ID_LENGTH + 1];
    char name[BOX_NAME_MAX + 1];
    char tier[16];
    char *workspace;   /* the project's real path on the host; see also box_inner_path */
    bool has_snapshot; /* false for --workspace-mode none */
    int64_t created;   /* microseconds since 1970 */
    int64_t copied;    /* when the workspace was copied: `created`, except in a fork */
    int64_t order;     /* for sorting: `created`, raised above that of every earlier box */
    int exit_code;     /* of its last run, or NO_EXIT_CODE */
    /* The host uid that owns the box's files and runs its programs. A box of root's gets an unused
     * uid, and the three uids after it go to the gate, the broker and the inspector. */
    uid_t uid;
    char image[IMAGE_ID_MAX + 1]; /* the digest of its image, or "" for the host's system */
    char setup[IMAGE_ID_MAX + 1]; /* the name of its set-up's result among the images, or "" */
    bool emulates;                /* on the VM tiers: it runs without KVM */
    bool is_half_made; /* it has never run, and is removed if the process making it has ended */

    /* Only a fork has these. */
    char ancestor[BOX_ID_LENGTH + 1]; /* the id of the first box of its line */
    size_t inherited_applies;         /* how many of its apply records are its parent's */
    bool is_throwaway;                /* a check's fork, or a helper box: it stays half made */

    int fd;   /* its folder */
    int lock; /* held by box_claim, else -1 */
};

#define BOX_INIT                                        \
    {                                                   \
        .fd = -1, .lock = -1, .exit_code = NO_EXIT_CODE \
    }

void box_close(struct box *box);

/* The workspace's path inside the box. This equals the host's path, so that absolute paths in a
 * project keep working. Locks and grants are stored under a third name: workspace_key. */
static inline const char *box_inner_path(const struct box *box)
{
    return box->workspace;
}

int box_check_name(const char *name, struct error *err);
/* Creates and claims a box, from the name ("" to generate one), tier, workspace and has_snapshot in
 * BOX. Gives -EEXIST if the name is taken. */
int box_create(const struct state *state, struct box *box, struct error *err);
int box_save(const struct box *box, struct error *err);
/* When the box last started or stopped. */
time_t box_last_saved(const struct box *box);
/* Takes the lock that keeps box names unique. Closing the returned descriptor unlocks. */
int box_lock_names(const struct state *state, struct error *err);
/* Removes a claimed box's folder. */
int box_destroy(const struct state *state, struct box *box, struct error *err);

/* BOX is open only during the call, unless the visitor keeps it with box_take. */
typedef int box_visitor(void *context, struct box *box, struct error *err);
/* Visits every box, newest first, until a visit fails. Only one box is open at a time, so there may
 * be more boxes than descriptors. An unreadable box is skipped, with a warning. */
int box_each(const struct state *state, box_visitor *visit, void *context, struct error *err);
/* Closes TO, and moves FROM there. */
void box_take(struct box *to, struct box *from);

/* These give -ENOENT if there is no such box. WORD is a name or an id prefix. */
int box_find(const struct state *state, const char *word, struct box *box, struct error *err);
int box_open(const struct state *state, const char *id, struct box *box, struct error *err);
int box_find_named(const struct state *state, const char *name, struct box *box, struct error *err);
int box_find_newest(const struct state *state, const char *workspace, struct box *box,
                    struct error *err);

/* As box_each, box_find and box_destroy, for another FOLDER of boxes, such as the trash. IS_BETTER
 * chooses between boxes of the same name. */
typedef bool box_preference(const struct box *box, const struct box *other);
int box_each_in(const struct state *state, const char *folder, box_visitor *visit, void *context,
                struct error *err);
int box_find_in(const struct state *state, const char *folder, const char *word,
                box_preference *is_better, struct box *box, struct error *err);
int box_destroy_in(const struct state *state, const char *folder, struct box *box,
                   struct error *err);

/* Makes this process the only one that may run or remove the box, until box_close. Gives -EBUSY if
 * another process has claimed the box. */
int box_claim(struct box *box, struct error *err);
/* True if another process has claimed the box, or if a lack of descriptors or memory hides that. */
bool box_is_running(const struct box *box);

/* The caller's uid; for root, the first uid of a block of four that no account uses. */
uid_t box_choose_uid(void);

/* Opens a folder in the box's folder, making it if need be, owned by the box's uid. */
int box_own_folder(const struct box *box, const char *name, struct error *err);

struct placeholder {
    char text[64];
};

/* What the box gets in place of a secret. It never changes, and reveals nothing about the value.
 * A fork has its parent's, which the agent's settings in its home folder already hold. */
struct placeholder box_placeholder(const struct box *box, const char *secret);

/* The object that `cordon ps --json` prints. */
json_t *box_describe(const struct box *box);
