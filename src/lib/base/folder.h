/* Reading a folder. "." and ".." are left out, and the names are in no order. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/strlist.h"

#include <dirent.h>

/* The names with their types, which spares a walk most of its calls to stat. */
struct listing {
    struct buf entries;
    size_t next;
    bool by_inode; /* asks for roughly that order, in which files are found a fifth faster */
};

struct listed {
    const char *name;
    unsigned char type; /* DT_REG and the like; never DT_UNKNOWN */
};

#define AUTO_LISTING AUTO(listing_free)

void listing_free(struct listing *listing);
/* DIR is newly opened for reading. Stops after reading at least MOST names. */
int listing_read(int dir, size_t most, struct listing *listing);
/* False at the end, after which the listing starts again. */
bool listing_next(struct listing *listing, struct listed *entry);
bool listing_has(const struct listing *listing, const char *name);
/* Appends only the names. DIR may be an O_PATH descriptor. */
int folder_list(int dir, struct strlist *names);
/* 1 or 0, or a negative errno. No link in PATH is followed. */
int folder_is_empty(int dir, const char *path);
