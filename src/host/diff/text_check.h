/* Whether a file's content is text. */
#pragma once

#include "lib/changeset/contents.h"

struct texture {
    uint64_t lines;
    bool is_binary;        /* it has a NUL */
    bool is_binary_to_git; /* it has one near its start */
    bool is_mostly_text;   /* at least nine tenths of its bytes are readable */
    bool is_stored_form;   /* git-crypt's ciphertext, or an LFS pointer */
};

/* Anything but a regular file counts as empty. */
int texture_of(const struct contents *contents, const struct version *version,
               struct texture *texture);
