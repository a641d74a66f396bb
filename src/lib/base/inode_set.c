#include "lib/base/inode_set.h"

#include "lib/base/cleanup.h"

#include <search.h>
#include <stdint.h>
#include <string.h>

struct inode {
    uint64_t device;
    uint64_t number;
};

static int compare(const void *one, const void *other)
{
    return memcmp(one, other, sizeof(struct inode));
}

int inode_set_add(struct inode_set *set, const struct stat *file)
{
    const struct inode key = { file->st_dev, file->st_ino };
    if (tfind(&key, &set->tree, compare))
        return 0;
    struct inode *kept = malloc(sizeof key);
    if (kept && tsearch(memcpy(kept, &key, sizeof key), &set->tree, compare))
        return 1;
    free(kept);
    return -ENOMEM;
}
