/* The state of a scan: its memory, its limit on work, its first error and the workloads found.
 * After an error every accessor gives "absent", so a format's reader can run to its end, and its
 * caller checks `err` once. Readers do no I/O: they get other files through `load`. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

#define SCAN_FILE_LIMIT (16 * MIB)

struct place {
    const char *file;
    unsigned line;
};

struct scan {
    /* Reads a file that a scanned file names; -ENOENT if it is not there. May be NULL. */
    int (*load)(const char *path, struct buf *out);
    struct error err;           /* its code is 0 until the first error */
    struct workload *workloads; /* newest first */
    struct egress_rule *egress; /* Kubernetes NetworkPolicies, which apply across files */
    struct allocation *memory;  /* newest first */
    size_t memory_used;
    size_t steps;
    struct place input; /* the file that is being read, for errors that have no line */
};

void scan_free(struct scan *scan);
/* Frees what was allocated since `memory` was MARK. */
void scan_release(struct scan *scan, const struct allocation *mark);

/* Records an error, unless there is one already. The message must not quote the file's values. */
void scan_fail(struct scan *scan, int code, struct place at, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
#define scan_reject(scan, at, ...) scan_fail(scan, -EINVAL, at, __VA_ARGS__)
#define scan_out_of_memory(scan) scan_fail(scan, -ENOMEM, (scan)->input, "out of memory")

/* Counts work that the size of the input does not bound. False once the scan has failed. */
bool scan_spend(struct scan *scan, size_t steps);

/* Zeroed memory that lasts as long as the scan, or NULL. */
void *scan_alloc(struct scan *scan, size_t count, size_t size);
/* Strings that last as long as the scan. After an error they are "". */
const char *scan_copy(struct scan *scan, const char *bytes, size_t len);
const char *scan_format(struct scan *scan, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Takes what precedes the first of SEPARATORS off *REST, which becomes NULL after the last part. */
const char *scan_split(struct scan *scan, const char **rest, const char *separators);
/* TEXT without the white space around it. */
const char *scan_trim(struct scan *scan, const char *text);
