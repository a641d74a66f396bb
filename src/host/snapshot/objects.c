#include "host/snapshot/objects.h"

#include "host/snapshot/object_cache.h"
#include "lib/base/copy.h"
#include "lib/base/folder.h"

/* Work trees of one repository share their packs, so the file may be there already. A fleet's
 * snapshot may hold a symbolic link, which must not be followed. */
static int link_or_copy(int from, int to, const char *name)
{
    if (linkat(from, name, to, name, 0) == 0 || errno == EEXIST)
        return 0;
    AUTO_CLOSE int original = open_beneath(from, name, O_RDONLY | O_NONBLOCK);
    TRY(original);
    AUTO_CLOSE int copy = copy_file(from, name, to, name, 0444);
    return copy < 0 ? copy : 0;
}

static int link_pack(const struct object_cache *cache, bool is_partial,
                     const struct cached_pack *pack, int to)
{
    static const char *const endings[] = { "pack", "idx" };
    for (size_t i = 0; i < COUNT(endings); i++) {
        const struct pack_file file = pack_file(pack, endings[i]);
        TRY(link_or_copy(cache->packs, to, file.name));
        /* The box's uid must be able to read it, whatever the user's umask and settings are. */
        if (fchmodat(to, file.name, 0444, 0) < 0)
            return last_errno();
    }
    if (!is_partial)
        return 0;
    /* A .promisor file tells git that objects which the pack refers to may be missing. */
    AUTO_CLOSE int mark = create_beneath(to, pack_file(pack, "promisor").name, O_RDONLY, 0444);
    TRY(mark);
    return fchmod(mark, 0444) < 0 ? last_errno() : 0;
}

int objects_lend(const struct state *state, const struct repository *repository,
                 const struct box_git *box_git, bool with_staged, int packs, struct error *err)
{
    AUTO(object_cache_close) struct object_cache cache = OBJECT_CACHE_INIT;
    TRY(object_cache_open(state, repository->common_dir, &cache, err));
    TRY(object_cache_update(state, &cache, repository, box_git, with_staged, err));
    const struct cached_pack *pack;
    int result = 0;
    for (size_t i = 0; result == 0 && (pack = object_cache_pack(&cache, i)); i++)
        if (pack->name.text[0] && (with_staged || pack != &cache.staged))
            result = link_pack(&cache, repository_is_partial(repository), pack, packs);
    return result < 0 ? fail(err, result, "cannot link the packs in %s: %m", cache.path) : 0;
}

/* Makes the folder PATH beneath TO, and calls SHARE for each name in the one beneath FROM. */
static int share_each(int from, int to, const char *path, int (*share)(int, int, const char *))
{
    AUTO_CLOSE int source = open_beneath(from, path, O_PATH | O_DIRECTORY);
    AUTO_CLOSE int target = make_folders_beneath(to, path, 0755);
    AUTO_STRLIST struct strlist names = { 0 };
    TRY(target);
    TRY(source < 0 ? source : folder_list(source, &names));
    for (size_t i = 0; i < names.count; i++)
        TRY(share(source, target, names.items[i]));
    return 0;
}

static int share_files(int from, int to, const char *folder)
{
    return share_each(from, to, folder, link_or_copy);
}

int objects_share(int from, int to, const char *name)
{
    return share_each(from, to, name, share_files);
}
