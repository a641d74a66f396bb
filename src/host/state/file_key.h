/* File names for things that the state folder keeps under a path or another long key. */
#pragma once

#include <stddef.h>

struct file_key {
    char text[33];
};

/* The 16-byte BLAKE2b of the bytes, in hex. Stored names depend on it, so it must not change. */
struct file_key file_key_of(const void *bytes, size_t len);
/* The name under which a workspace's lock, journal and permanent grants are stored. */
struct file_key workspace_key(const char *workspace);
