/* Finds and reads the files to scan. No other part of the scanner opens a file. */
#pragma once

#include "confined/scan/scan.h"
#include "lib/base/strlist.h"

/* Scans a file, a folder without the EXCLUDED patterns, or standard input for "-". */
int search_path(struct scan *scan, const char *path, const struct strlist *excluded);
/* A scan's `load`. It reads regular files only, so that no file can make the scan wait. */
int search_load(const char *path, struct buf *out);
