/* Questions about what a folder holds. */
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/folder.h"
#include "lib/base/text.h"

bool listing_has(const struct listing *listing, const char *name)
{
    struct listing from_start = { .entries = listing->entries };
    for (struct listed entry; listing_next(&from_start, &entry);)
        if (text_equal(entry.name, name))
            return true;
    return false;
}

int folder_is_empty(int dir, const char *path)
{
    AUTO_CLOSE int folder = open_beneath(dir, path, O_RDONLY | O_DIRECTORY);
    TRY(folder);
    AUTO_LISTING struct listing listing = { 0 };
    TRY(listing_read(folder, 1, &listing));
    return listing.entries.len == 0;
}
