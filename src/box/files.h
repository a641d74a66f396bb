/* What files.c shares with files_watch.c and filter.c. */
#pragma once

#include "lib/base/error.h"
#include "lib/link/file_record.h"

int files_print(const struct file_record *record, struct error *err);
/* Copies the rest of FROM, but no more than MOST bytes. */
int files_copy(int from, int to, uint64_t most);
/* Prints FILE_RECORD_WATCHING, then a record for each change in the folder PATH, or, unless
 * RECURSIVE is NULL, at any depth beneath PATH. Returns only on a failure. */
int files_watch(const char *path, const char *recursive, struct error *err);
/* Opens PATH without leaving DIR and without following any link, one name at a time. */
int open_stepwise(int dir, const char *path, int flags, mode_t mode);
