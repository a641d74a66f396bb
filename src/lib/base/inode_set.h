/* A set of files, for counting each once however many names or descriptors it has. It starts as
 * { 0 } and is never freed, so it suits only a short-lived process. */
#pragma once

#include <sys/stat.h>

struct inode_set {
    void *tree;
};

/* Gives 1 if the file is new to the set, 0 if it is not, or -ENOMEM. */
int inode_set_add(struct inode_set *set, const struct stat *file);
