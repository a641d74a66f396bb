/* Describes a box's file system. Every tier builds the box's root from this plan. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strlist.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In a layer's folder, if anything is withheld: a lower layer that lies over the host folder. */
#define LAYER_MASK "mask"
#define LAYERS_MAX 64

enum entry_kind {
    ENTRY_SYSTEM,   /* a host folder, read-only, as any user of the machine sees it */
    ENTRY_LENT,     /* a host folder or file, read-only, as its owner sees it */
    ENTRY_IMAGE,    /* as ENTRY_LENT, for a part of an unpacked image */
    ENTRY_UNDERLAY, /* as ENTRY_SYSTEM, but the entries within it may add names to it */
    ENTRY_WRITABLE, /* a folder of the box's own, in the state folder */
    ENTRY_LAYERED,  /* a host folder, with the box's changes kept in a layer of its own */
    ENTRY_MASK,     /* an empty file or folder over whatever is there, if anything is */
    ENTRY_SCRATCH,  /* an empty writable folder in memory */
    ENTRY_FILE,     /* a generated, read-only file */
    ENTRY_LINK,     /* a generated link */
};

struct root_entry {
    enum entry_kind kind;
    char *target; /* an absolute path in the box */
    int source;   /* what is mounted, or -1 */
    /* For ENTRY_LAYERED: a folder that holds "upper" and an empty "work". For a read-only folder:
     * a set-up's layer, which lies over it; it is then built as an ENTRY_UNDERLAY is. Else -1. */
    int layer;
    char *text;    /* a file's content, or where a link leads */
    uint64_t size; /* for ENTRY_SCRATCH: the most bytes that it holds; see entry_size */

    /* The host paths of `source` and `layer`; set by mounts_record_paths. */
    char *source_path;
    char *layer_path;
};

/* Entries may be added in any order: a folder is mounted before the entries inside it. Of two
 * mounts at one path, the later is on top. */
struct root_plan {
    struct root_entry *entries;
    size_t count;
    struct strlist hidden; /* the paths that masks hide, for telling the user */
};

void root_plan_free(struct root_plan *plan);

/* The plan keeps its own copies of the descriptors, which may be O_PATH. Run by root, what is
 * writable must already belong to the box's uid. */
int root_plan_mount(struct root_plan *plan, enum entry_kind kind, const char *target, int source,
                    struct error *err);
int root_plan_layer(struct root_plan *plan, const char *target, int source, int layer,
                    struct error *err);
/* Adds an entry of a kind that has no source. TEXT may be NULL if the kind needs none. */
int root_plan_make(struct root_plan *plan, enum entry_kind kind, const char *target,
                   const char *text, struct error *err);
int root_plan_scratch(struct root_plan *plan, const char *target, uint64_t size, struct error *err);
/* Adds a copy of MODEL, which may be another plan's. */
int root_plan_add(struct root_plan *plan, const struct root_entry *model, struct error *err);
/* Sorts the entries into the order in which they are mounted. */
void root_plan_sort(struct root_plan *plan);
bool root_plan_has(const struct root_plan *plan, enum entry_kind kind);
/* The size of an ENTRY_SCRATCH, which is small if none was given. */
uint64_t entry_size(const struct root_entry *entry);
/* True if what the box writes there is kept. */
bool entry_is_writable(const struct root_entry *entry);
