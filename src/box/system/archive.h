/* Saves a folder in memory as a series of archives, with all that root can give a file. Each holds
 * what changed since the one before. docs/internals/formats.md has the format. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strlist.h"

#include <sys/stat.h>

#define ARCHIVE_MAGIC "cordon system 1\n"
/* A folder's archives are numbered from 1. A whole one needs none before it. */
#define ARCHIVE_WHOLE "%u.whole"
#define ARCHIVE_PART "%u.part"
#define ARCHIVE_DRAFT "draft"

/* A file as it was last saved. */
struct saved_file {
    char *path;
    uint64_t stamp; /* of its inode, names, size and change time */
    uint64_t sum;   /* of its content */
};

struct saved_files {
    struct saved_file *items; /* sorted by path */
    size_t count;
    uint64_t size;
};

struct archived_folder {
    int folder;
    int archives;
    unsigned first, last; /* the archives in force, or 0 */
    uint64_t archived;    /* their bytes */
    struct saved_files saved;
    /* Runs before a file that has changed is saved. May be NULL. */
    void (*on_change)(const char *path, struct stat *status);
};

/* archive_read.c. Fills the empty `folder` from `archives`. */
int archive_restore(struct archived_folder *folder, struct error *err);

/* archive_write.c. */
enum archive_mode {
    ARCHIVE_NOTHING, /* only notes the files, which have just been restored */
    ARCHIVE_CHANGED,
    /* Also compares contents, since a write through a mapping changes no time in a tmpfs. */
    ARCHIVE_COMPARED,
    ARCHIVE_ALL,
};

int archive_save(struct archived_folder *folder, enum archive_mode mode, struct error *err);
/* Removes the archives that are not in force. */
void archive_tidy(const struct archived_folder *folder);
