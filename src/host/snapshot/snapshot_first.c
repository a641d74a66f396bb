/* Stores the files of the box's new repositories as checkpoint 0. The base has the rest of it. */
#include "host/snapshot/snapshot.h"
#include "host/state/checkpoints.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/link/control.h"

/* The copy of a filtered file, which may be large, has the content that the base has for it. */
static bool share_work_form(const struct changes *base, const char *path, struct version *version)
{
    const char *mark = base ? strstr(path, BOX_FILTERED_WORK "/") : NULL;
    AUTO_FREE char *original =
        mark ? text_format("%.*s%s", (int)(mark - path), path, mark + sizeof BOX_FILTERED_WORK)
             : NULL;
    const struct change *entry = original ? changes_find(base, original) : NULL;
    if (!entry || entry->after.size != version->size)
        return false;
    memcpy(version->hash, entry->after.hash, HASH_BYTES);
    version->pack = entry->after.pack;
    version->offset = entry->after.offset;
    return true;
}

int tree_capture(int root, const char *path, const struct changes *base, struct contents *contents,
                 struct changes *files)
{
    AUTO_CLOSE int fd = open_beneath(root, path, O_PATH | O_NOFOLLOW);
    AUTO_STRLIST struct strlist names = { 0 };
    struct stat status;
    TRY(fd < 0 ? fd : fstat(fd, &status) < 0 ? last_errno() : 0);
    struct version version = version_of(&status);
    if (!S_ISDIR(version.mode)) {
        TRY(share_work_form(base, path, &version)
                ? 0
                : contents_capture(contents, root, path, &version));
        return changes_add(files, path, NULL, &version) ? 0 : -ENOMEM;
    }
    TRY(folder_list(fd, &names));
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = path_join(path, names.items[i]);
        TRY(inner ? tree_capture(root, inner, base, contents, files) : -ENOMEM);
    }
    return 0;
}

int snapshot_keep_git(const struct snapshot *snapshot, struct error *err)
{
    const struct origin *origin = &snapshot->origin;
    if (origin->repository_count == 0)
        return 0;
    AUTO(checkpoint_free) struct checkpoint first = { 0 };
    AUTO(contents_close) struct contents contents = CONTENTS_INIT;
    AUTO_CLOSE int dir = make_folders_beneath(snapshot->box->fd, CHECKPOINTS_FOLDER, 0700);
    int result = dir < 0 ? dir : contents_begin(&contents, dir);
    for (size_t i = 0; result == 0 && i < origin->repository_count; i++) {
        AUTO_FREE char *git = path_join(origin->repositories[i].path, ".git");
        result = git ? tree_capture(snapshot->copy, git, &snapshot->base, &contents, &first.changes)
                     : -ENOMEM;
    }
    if (result < 0)
        return fail(err, result, "cannot keep git's state at the box's start: %m");
    changes_sort(&first.changes);
    return checkpoint_save(dir, &first, err);
}
