#include "lib/base/path.h"

#include "lib/base/text.h"

const char *path_within(const char *path, const char *folder)
{
    const char *rest = text_after(path, folder);
    if (!rest || !rest[0] || text_ends_with(folder, "/"))
        return rest;
    return rest[0] == '/' ? rest + 1 : NULL;
}

char *path_join(const char *folder, const char *name)
{
    if (name[0] == '/' || !folder[0])
        return strdup(name);
    bool needs_slash = name[0] && !text_ends_with(folder, "/");
    size_t len = strlen(folder), size = strlen(name) + 1;
    char *path = malloc(len + needs_slash + size);
    if (path)
        memcpy(mempcpy(mempcpy(path, folder, len), "/", needs_slash), name, size);
    return path;
}

char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return strdup(".");
    return strndup(path, slash == path ? 1 : (size_t)(slash - path));
}
