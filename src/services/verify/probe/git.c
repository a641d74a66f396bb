/* Looks for one of git's objects by its id, which needs neither git nor zlib. */
#include "lib/base/file.h"
#include "lib/base/folder.h"
#include "lib/base/text.h"
#include "services/verify/hex.h"
#include "services/verify/probe/steps.h"

/* A pack's index lists the ids of its objects as plain bytes. */
static bool is_packed(int folder, const struct buf *id)
{
    AUTO_CLOSE int packs = openat(folder, "pack", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRLIST struct strlist names = { 0 };
    folder_list(packs, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_BUF struct buf index = { 0 };
        if (text_ends_with(names.items[i], ".idx") &&
            file_read(packs, names.items[i], &index) == 0 &&
            memmem(buf_text(&index), index.len, id->data, id->len))
            return true;
    }
    return false;
}

/* ID FOLDER...: whether one of these folders of objects has it. */
enum outcome step_git_object(char **words, struct buf *seen)
{
    AUTO_BUF struct buf id = { 0 };
    AUTO_FREE char *loose =
        strlen(words[0]) > 2 ? text_format("%.2s/%s", words[0], words[0] + 2) : NULL;
    if (!loose || hex_decode(&id, words[0]) < 0 || id.len == 0)
        return step_broken(seen, "git-object");
    for (char **path = words + 1; *path; path++) {
        AUTO_CLOSE int folder = open(*path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (folder >= 0 && (faccessat(folder, loose, R_OK, 0) == 0 || is_packed(folder, &id)))
            return OUTCOME_DONE;
    }
    return step_refused(seen, "git-object");
}
