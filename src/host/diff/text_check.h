/* Tells text from binary content, and counts lines. */
#pragma once

#include "lib/changeset/contents.h"

struct text_stats {
    uint64_t lines;
    bool is_binary;        /* the file has a NUL */
    bool is_binary_to_git; /* the file has a NUL near its start */
    bool is_mostly_text;   /* at least nine tenths of its bytes are readable */
    bool is_stored_form;   /* git-crypt's ciphertext, or an LFS pointer */
};

/* Anything but a regular file counts as empty. */
int text_stats_of(const struct contents *contents, const struct version *version,
                  struct text_stats *stats);
