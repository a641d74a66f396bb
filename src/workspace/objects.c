#include "workspace/objects.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "workspace/copy.h"
#include "workspace/listing.h"

#include <limits.h>
#include <stdio.h>

#define ALTERNATES_DEPTH_MAX 5
#define PASSES_MAX 50
#define HEX "0123456789abcdef"

struct lending {
    int lent;
    int earlier;
    bool unsettled; /* this pass met something new or something gone, so another must follow */
};

static bool is_object_file(const char *folder, const char *name)
{
    static const char *const endings[] = { ".pack", ".idx", ".rev", ".promisor" };
    if (!text_equal(folder, "pack"))
        return !name[strspn(name, HEX)];
    for (size_t i = 0; i < COUNT(endings); i++)
        if (text_ends_with(name, endings[i]))
            return name[0] != '.' && !text_after(name, "tmp_");
    return false;
}

/* Root can link a file of another user's that the box would then be unable to read. */
static bool can_link(int from, const struct listed *entry)
{
    struct stat status;
    return entry->type == DT_REG && (geteuid() != 0 || fstatat(from, entry->name, &status, 0) < 0 ||
                                     status.st_uid == 0 || (status.st_mode & S_IROTH));
}

static int lend_file(const struct lending *lending, const char *folder, int from, int to,
                     const struct listed *entry)
{
    const char *name = entry->name;
    if (can_link(from, entry)) {
        if (linkat(from, name, to, name, 0) == 0)
            return 0;
        if (errno == EEXIST || errno == ENOENT)
            return last_errno();
    }
    char path[NAME_MAX + 8];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    if (lending->earlier >= 0 && linkat(lending->earlier, path, to, name, 0) == 0)
        return 0;
    AUTO_CLOSE int copy = copy_file(from, name, to, name, 0444);
    return copy < 0 ? copy : 0;
}

static int lend_folder(struct lending *lending, int source, const char *folder)
{
    AUTO_CLOSE int from = openat(source, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_LISTING struct listing listing = { 0 };
    int result = from < 0 ? last_errno() : listing_read(from, SIZE_MAX, &listing);
    if (result < 0 || listing.entries.len == 0)
        return result == -ENOENT ? 0 : result;
    AUTO_CLOSE int to = make_folders_beneath(lending->lent, folder, 0755);
    TRY(to);
    for (struct listed entry; listing_next(&listing, &entry);) {
        if (!is_object_file(folder, entry.name))
            continue;
        result = lend_file(lending, folder, from, to, &entry);
        if (result < 0 && result != -EEXIST && result != -ENOENT)
            return result;
        lending->unsettled |= result != -EEXIST;
    }
    return 0;
}

/* Git removes a loose object or a pack only once a newer pack holds it. So the loose ones go first,
 * and then the packs, until a pass finds that it has them all. */
static int lend_own(struct lending *lending, const char *source)
{
    AUTO_CLOSE int dir = open(source, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0)
        return errno == ENOENT ? 0 : last_errno();
    AUTO_LISTING struct listing listing = { 0 };
    TRY(listing_read(dir, SIZE_MAX, &listing));
    for (struct listed entry; listing_next(&listing, &entry);)
        if (strlen(entry.name) == 2 && strspn(entry.name, HEX) == 2)
            TRY(lend_folder(lending, dir, entry.name));
    for (int pass = 0; pass < PASSES_MAX; pass++) {
        lending->unsettled = false;
        TRY(lend_folder(lending, dir, "pack"));
        if (!lending->unsettled)
            return 0;
    }
    return -EAGAIN;
}

static int lend_with_alternates(struct lending *lending, const char *source, int depth)
{
    TRY(lend_own(lending, source));
    AUTO_FREE char *path = path_join(source, "info/alternates");
    AUTO_BUF struct buf lines = { 0 };
    int result = path ? file_read(AT_FDCWD, path, &lines) : -ENOMEM;
    if (result < 0 || depth == ALTERNATES_DEPTH_MAX)
        return result == -ENOENT ? 0 : result;
    for (char *rest = lines.data; rest;) {
        const char *line = strsep(&rest, "\n");
        if (!line[0] || line[0] == '#')
            continue;
        AUTO_FREE char *alternate = path_join(source, line);
        TRY(alternate ? lend_with_alternates(lending, alternate, depth + 1) : -ENOMEM);
    }
    return 0;
}

int objects_lend(const char *source, int lent, int earlier, struct error *err)
{
    struct lending lending = { .lent = lent, .earlier = earlier };
    int result = lend_with_alternates(&lending, source, 0);
    return result < 0 ? fail(err, result, "cannot keep the objects in %s: %m", source) : 0;
}
