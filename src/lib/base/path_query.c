/* Questions about paths. The monitor asks none, and does not link this. */
#include "lib/base/file.h"
#include "lib/base/path.h"

#include <string.h>

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool paths_cover(const struct strlist *paths, const char *path)
{
    for (size_t i = 0; i < paths->count; i++)
        if (!paths->items[i][0] || path_within(path, paths->items[i]))
            return true;
    return false;
}

char *file_resolve(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    return path ? realpath(path, NULL) : NULL;
}
