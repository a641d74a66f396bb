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
    uint64_t sum;   /* of its content and attributes */
};

struct saved_files {
    struct saved_file *items; /* sorted by path */
    size_t count;
    uint64_t size;
};

/* The head of one file's record. Its pointers lead into the archive. */
struct archive_record {
    const char *path;
    const uint8_t *start;
    struct stat status;
    const char *first_name;
    const char *target;
    struct strlist names;
};

struct archived_folder {
    int folder;
    int archives;
    unsigned first, last; /* the archives in force, or 0 */
    uint64_t archived;    /* their bytes */
    struct saved_files saved;
    /* Runs before a file that has changed is saved. May be NULL. */
    void (*on_change)(const char *path, struct stat *status);
    /* Only for a restore on the host, where it sets each file's status, and reads its attributes
     * from IN. FD is -1 but for a folder or a file's first name. Devices and FIFOs are then left
     * out, and the archives stay mapped. */
    int (*finish_on_host)(const struct archive_record *record, struct reader *in, int fd);
};

/* archive_read.c. Fills the empty `folder` from `archives`. */
int archive_restore(struct archived_folder *folder, struct error *err);
/* Restores the one archive that IN holds. */
int archive_restore_records(struct reader *in, const struct archived_folder *folder,
                            struct error *err);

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
