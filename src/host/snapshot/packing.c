/* Brings the cached packs (object_cache.h) up to date. Packing a long history is slow, so each
 * start packs only what is new:
 *
 *   drop_unreachable   cuts the chain at the first pack with a tip that no ref reaches any more
 *   drop_small_packs   cuts the chain again if it has grown long
 *   extend_chain       packs what the refs reach and the chain lacks
 *   update_late        packs what was missing earlier, as in a partial clone, and is there now
 *   update_staged      packs what only the index or an unfinished merge reaches
 *
 * A step runs git only if its input has changed. Git runs in the box's new .git, so it sees the
 * index and the shallow commits that the box will see, and none of the user's grafts. */
#include "host/git/git_config.h"
#include "host/snapshot/object_cache.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#include <sys/param.h>

/* A listing takes some 100 bytes for each object of the history. */
#define LISTING_MAX (4095 * MIB)
#define LIST_OBJECTS "rev-list", "--objects", "--missing=print"
#define PACK_OBJECTS                                                                          \
    "-c", "pack.packSizeLimit=0", "-c", "pack.writeReverseIndex=false", "pack-objects", "-q", \
        "--window=0", "--compression=1", "--delta-base-offset", "--non-empty"
#define MISSING_ENDING "missing"

/* The packs that one start may add. Dropping a pack also drops all later packs, so the commits
 * that are least likely to be amended or deleted come first. */
static const struct stage {
    size_t depth;       /* the commit this far below HEAD, or the oldest new one above that */
    const char *prefix; /* or else these refs, unless they are at HEAD */
} stages[] = {
    { .depth = 256 },
    { .depth = 16 },
    { .prefix = "refs/tags/" },
    { .prefix = "refs/remotes/" },
    { .depth = 1 },
    { .prefix = "refs/" },
    { .depth = 0 },
};

struct packer {
    const struct repository *repository;
    struct object_id head;
    struct strlist tips; /* sorted */
    char *users_objects;
    struct git git; /* writes in the cache, and reads the user's objects too */
    int git_dir;
    struct object_cache *cache;
};

static void packer_free(struct packer *self)
{
    strlist_free(&self->tips);
    free(self->users_objects);
    close_fd(&self->git_dir);
}

static int ids_parse(const char *text, struct strlist *ids)
{
    for (const char *line = text; *line; line = git_next_line(line))
        if (git_id_length(line))
            strlist_add(ids, object_id_in(line).text);
    return ids->failed;
}

/* Also drops repeats. */
static void ids_sort(struct strlist *ids)
{
    if (ids->count == 0)
        return;
    strlist_sort(ids);
    size_t kept = 1;
    for (size_t i = 1; i < ids->count; i++) {
        if (text_equal(ids->items[i], ids->items[kept - 1]))
            free(ids->items[i]);
        else
            ids->items[kept++] = ids->items[i];
    }
    ids->items[ids->count = kept] = NULL;
}

/* Appends a file of the box's .git, if it has one. */
static void add_git_file(const struct packer *self, const char *name, struct buf *out)
{
    int result = file_read(self->git_dir, name, out);
    if (result < 0 && result != -ENOENT)
        out->failed = result;
}

/* The position of the first pack with the tip ID, or else the length of the chain. */
static size_t find_tip(const struct object_cache *cache, const char *id)
{
    size_t at = 0;
    while (at < cache->chain_length && !strlist_has_sorted(&cache->chain[at].tips, id))
        at++;
    return at;
}

static bool is_packed_tip(const struct object_cache *cache, const char *id)
{
    return find_tip(cache, id) < cache->chain_length;
}

static void exclude_chain(struct buf *revisions, const struct object_cache *cache)
{
    for (size_t i = 0; i < cache->chain_length; i++)
        git_put_ids(revisions, "^", &cache->chain[i].tips);
}

/* Git ends the listing with a line "?ID" for each object that it lacks. Moves these to MISSING. */
static void take_missing(struct buf *listing, struct buf *missing)
{
    const char *line = buf_text(listing);
    while (*line && *line != '?')
        line = git_next_line(line);
    size_t len = (size_t)(line - buf_text(listing));
    for (; *line; line = git_next_line(line))
        buf_printf(missing, "%s\n", object_id_in(line + 1).text);
    listing->len = len;
}

/* INPUT lists revisions if git WALKS, and else objects. The pack is not thin, so it holds no base
 * of a delta that was not asked for. Git keeps the deltas that it has, and looks for no new ones.
 * PACK gets no name if there was nothing to pack. */
static int write_pack(const struct packer *self, bool walks, const struct buf *input,
                      struct cached_pack *pack, struct error *err)
{
    const struct object_cache *cache = self->cache;
    AUTO_BUF struct buf name = { 0 };
    AUTO_FREE char *base = path_join(cache->path, PACK_FOLDER "/pack");
    if (!base)
        return fail_memory(err);
    TRY(git_call(&self->git,
                 walks ? GIT_ARGUMENTS(PACK_OBJECTS, "--revs", "--sparse", base)
                       : GIT_ARGUMENTS(PACK_OBJECTS, base),
                 input, &name, err));
    pack->name = object_id_in(buf_text(&name));
    struct stat status = { 0 };
    if (name.len > 0 && fstatat(cache->packs, pack_file(pack, "pack").name, &status, 0) < 0)
        return fail(err, -errno, "cannot find the new pack in %s: %m", cache->path);
    pack->size = (uint64_t)status.st_size;
    return 0;
}

/* Packs what the command LIST prints. Gives 1 if an object was
 * missing. For a pack of the chain, the missing ids go in a file beside the pack. */
static int make_pack(const struct packer *self, const char *const *list,
                     const struct buf *revisions, struct cached_pack *pack, struct error *err)
{
    const struct object_cache *cache = self->cache;
    AUTO_BUF struct buf listing = { .limit = LISTING_MAX };
    AUTO_BUF struct buf missing = { .limit = LISTING_MAX };
    TRY(git_call(&self->git, list, revisions, &listing, err));
    take_missing(&listing, &missing);
    if (listing.len == 0)
        return missing.len > 0;
    TRY(write_pack(self, false, &listing, pack, err));
    int result = missing.failed;
    if (result == 0 && missing.len > 0 && pack->tips.count > 0)
        result = file_replace(cache->packs, pack_file(pack, MISSING_ENDING).name, missing.data,
                              missing.len, SURVIVES_POWER_LOSS);
    return result < 0 ? fail(err, result, "cannot write in %s: %m", cache->path) : missing.len > 0;
}

/* Lists what the refs of the last start reach and today's do not. Git may list more than that, but
 * never less. The cache has those objects even if the user has pruned them. */
static int list_lost(const struct packer *self, struct buf *lost)
{
    const struct strlist *earlier = &self->cache->tips;
    AUTO_BUF struct buf revisions = { .limit = GIT_OUTPUT_MAX };
    for (size_t i = 0; i < earlier->count; i++)
        if (!strlist_has_sorted(&self->tips, earlier->items[i]))
            buf_printf(&revisions, "%s\n", earlier->items[i]);
    if (revisions.len == 0)
        return revisions.failed;
    git_put_ids(&revisions, "^", &self->tips);
    const char *missing =
        repository_is_partial(self->repository) ? "--missing=print" : "--missing=error";
    return git_call(&self->git, GIT_ARGUMENTS("rev-list", "--objects", missing, "--stdin"),
                    &revisions, lost, NULL);
}

static int drop_unreachable(struct packer *self, struct error *err)
{
    struct object_cache *cache = self->cache;
    AUTO_BUF struct buf inputs = { 0 };
    AUTO_BUF struct buf lost = { .limit = LISTING_MAX };
    buf_printf(&inputs, "%s\n",
               git_config_value(&self->repository->config, "extensions.objectformat") ?: "");
    add_git_file(self, "shallow", &inputs);
    if (inputs.failed)
        return fail(err, inputs.failed, "cannot read where the history ends: %m");
    const struct pack_key key = pack_key_of(&inputs);
    if (!text_equal(key.text, cache->format_key.text) || list_lost(self, &lost) < 0)
        object_cache_shorten(cache, 0);
    for (const char *line = buf_text(&lost); *line; line = git_next_line(line))
        object_cache_shorten(cache, find_tip(cache, object_id_in(line + (*line == '?')).text));
    cache->format_key = key;
    strlist_free(&cache->tips);
    return strlist_add_all(&cache->tips, self->tips.items) < 0 ? fail_memory(err) : 0;
}

/* The dropped packs are made again as a few. A large pack is dropped only once those after it have
 * outgrown it, so each object is packed again only a few times. */
static void drop_small_packs(struct object_cache *cache)
{
    size_t length = cache->chain_length;
    if (length + COUNT(stages) <= CHAIN_MAX)
        return;
    uint64_t dropped = 0;
    while (length > CHAIN_MAX - 2 * COUNT(stages) ||
           (length > 0 && cache->chain[length - 1].size <= dropped))
        dropped += cache->chain[--length].size;
    object_cache_shorten(cache, length);
}

/* Lists HEAD and its first parents, newest first, as far as the chain lacks them. */
static int list_new_commits(const struct packer *self, struct strlist *commits, struct error *err)
{
    if (!self->head.text[0] || is_packed_tip(self->cache, self->head.text))
        return 0;
    AUTO_BUF struct buf revisions = { .limit = GIT_OUTPUT_MAX };
    AUTO_BUF struct buf lines = { 0 };
    buf_printf(&revisions, "%s\n", self->head.text);
    exclude_chain(&revisions, self->cache);
    TRY(git_call(&self->git,
                 GIT_ARGUMENTS("rev-list", "--first-parent", "--max-count=257", "--stdin"),
                 &revisions, &lines, err));
    return ids_parse(buf_text(&lines), commits) < 0 ? fail_memory(err) : 0;
}

static int choose_tips(const struct packer *self, const struct stage *stage,
                       const struct strlist *commits, struct strlist *tips)
{
    AUTO_STRLIST struct strlist wanted = { 0 };
    if (stage->prefix)
        repository_tips(self->repository, stage->prefix, &wanted);
    else if (stage->depth > 0 && commits->count > 0)
        strlist_add(&wanted, commits->items[MIN(stage->depth, commits->count - 1)]);
    else if (stage->depth == 0 && self->head.text[0])
        strlist_add(&wanted, self->head.text);
    bool is_last = !stage->prefix && stage->depth == 0;
    for (size_t i = 0; i < wanted.count; i++)
        if (!is_packed_tip(self->cache, wanted.items[i]) &&
            (is_last || !text_equal(wanted.items[i], self->head.text)))
            strlist_add(tips, wanted.items[i]);
    ids_sort(tips);
    return wanted.failed ?: tips->failed;
}

/* A listing reads every tree of the commits that are packed already. Git's own walk reads only the
 * folders that have changed, but it fails if an object is missing. */
static int pack_revisions(const struct packer *self, const struct buf *revisions,
                          struct cached_pack *pack, struct error *err)
{
    bool may_walk = self->cache->chain_length > 1 && !repository_is_partial(self->repository);
    if (may_walk && write_pack(self, true, revisions, pack, NULL) == 0)
        return 0;
    return make_pack(self, GIT_ARGUMENTS(LIST_OBJECTS, "--stdin"), revisions, pack, err);
}

static int extend_chain(struct packer *self, struct error *err)
{
    struct object_cache *cache = self->cache;
    AUTO_STRLIST struct strlist commits = { 0 };
    TRY(list_new_commits(self, &commits, err));
    for (size_t i = 0; i < COUNT(stages); i++) {
        AUTO_STRLIST struct strlist tips = { 0 };
        AUTO_BUF struct buf revisions = { .limit = GIT_OUTPUT_MAX };
        if (choose_tips(self, &stages[i], &commits, &tips) < 0)
            return fail_memory(err);
        if (tips.count == 0)
            continue;
        git_put_ids(&revisions, "", &tips);
        exclude_chain(&revisions, cache);
        struct cached_pack *pack = &cache->chain[cache->chain_length++];
        pack->tips = tips;
        tips = (struct strlist){ 0 };
        TRY(pack_revisions(self, &revisions, pack, err));
    }
    return 0;
}

/* Appends the objects that FILES list as missing and that the repository now has. Git is
 * slow to answer for an object that it lacks, so this asks for all that it has. */
static int list_late(const struct packer *self, const struct strlist *files, struct buf *late,
                     struct error *err)
{
    AUTO_BUF struct buf missing = { .limit = LISTING_MAX };
    AUTO_BUF struct buf all = { .limit = LISTING_MAX };
    AUTO_STRLIST struct strlist ids = { 0 };
    for (size_t i = 0; i < files->count; i++) {
        int result = file_read(self->cache->packs, files->items[i], &missing);
        if (result < 0)
            return fail(err, result, "cannot read %s: %m", files->items[i]);
    }
    if (ids_parse(buf_text(&missing), &ids) < 0)
        return fail_memory(err);
    ids_sort(&ids);
    TRY(git_call(&self->git,
                 GIT_ARGUMENTS("cat-file", "--batch-all-objects", "--batch-check=%(objectname)"),
                 NULL, &all, err));
    for (const char *line = buf_text(&all); *line; line = git_next_line(line))
        if (strlist_has_sorted(&ids, object_id_in(line).text))
            buf_printf(late, "%s\n", object_id_in(line).text);
    return 0;
}

/* A partial clone gets its objects in packs, which updates the mtime of their folder. A damaged
 * repository may be repaired in any way, so it is searched at every start. */
static int update_late(struct packer *self, struct error *err)
{
    struct object_cache *cache = self->cache;
    AUTO_STRLIST struct strlist files = { 0 };
    AUTO_BUF struct buf inputs = { 0 };
    AUTO_BUF struct buf late = { .limit = LISTING_MAX };
    AUTO_FREE char *packs = path_join(self->users_objects, PACK_FOLDER);
    for (size_t i = 0; i < cache->chain_length; i++) {
        const struct pack_file file = pack_file(&cache->chain[i], MISSING_ENDING);
        if (faccessat(cache->packs, file.name, F_OK, 0) == 0)
            strlist_add(&files, file.name);
    }
    struct stat status;
    bool has_time = packs && repository_is_partial(self->repository) && stat(packs, &status) == 0;
    if (has_time)
        buf_add(&inputs, &status.st_mtim, sizeof status.st_mtim);
    if (files.failed || buf_put_strlist(&inputs, &files) < 0)
        return fail_memory(err);
    const struct pack_key key = pack_key_of(&inputs);
    if (has_time && text_equal(key.text, cache->late.key.text))
        return 0;
    cache->late = (struct cached_pack){ .key = key };
    if (files.count > 0)
        TRY(list_late(self, &files, &late, err));
    if (late.len == 0 && !late.failed)
        return 0;
    return make_pack(self, GIT_ARGUMENTS(LIST_OBJECTS, "--stdin"), &late, &cache->late, err);
}

/* Appends the commits of an unfinished merge or the like, and a HEAD that has just moved. */
static void add_other_heads(const struct packer *self, struct buf *revisions)
{
    static const char *const names[] = { "HEAD", UNFINISHED_HEADS };
    AUTO_BUF struct buf text = { 0 };
    for (size_t i = 0; i < COUNT(names); i++) {
        add_git_file(self, names[i], &text);
        buf_add_text(&text, "\n");
    }
    revisions->failed = text.failed;
    for (const char *line = buf_text(&text); *line; line = git_next_line(line))
        if (git_id_length(line) && !strlist_has_sorted(&self->tips, object_id_in(line).text))
            buf_printf(revisions, "%s\n", object_id_in(line).text);
    if (revisions->len > 0)
        git_put_ids(revisions, "^", &self->tips);
}

static int update_staged(struct packer *self, struct error *err)
{
    struct cached_pack *staged = &self->cache->staged;
    AUTO_BUF struct buf revisions = { .limit = GIT_OUTPUT_MAX };
    AUTO_BUF struct buf inputs = { .limit = LISTING_MAX };
    add_other_heads(self, &revisions);
    if (self->head.text[0])
        buf_printf(&revisions, "^%s^{tree}\n", self->head.text);
    buf_put_string(&inputs, self->cache->format_key.text);
    buf_put_string(&inputs, buf_text(&revisions));
    add_git_file(self, "index", &inputs);
    if (revisions.failed || inputs.failed)
        return fail(err, revisions.failed ?: inputs.failed, "cannot read the index: %m");
    const struct pack_key key = pack_key_of(&inputs);
    if (text_equal(key.text, staged->key.text))
        return 0;
    *staged = (struct cached_pack){ 0 };
    int lacks_some = make_pack(
        self, GIT_ARGUMENTS(LIST_OBJECTS, "--ignore-missing", "--indexed-objects", "--stdin"),
        &revisions, staged, err);
    if (lacks_some == 0)
        staged->key = key;
    return lacks_some;
}

static int update_cache(struct packer *self, bool with_staged, struct error *err)
{
    TRY(drop_unreachable(self, err));
    drop_small_packs(self->cache);
    TRY(extend_chain(self, err));
    TRY(update_late(self, err));
    TRY(with_staged ? update_staged(self, err) : 0);
    return object_cache_save(self->cache, err);
}

int object_cache_update(const struct state *state, struct object_cache *cache,
                        const struct repository *repository, const struct box_git *box_git,
                        bool with_staged, struct error *err)
{
    AUTO(packer_free)
    struct packer self = {
        .repository = repository,
        .head = repository_head(repository),
        .users_objects = path_join(repository->common_dir, "objects"),
        .git_dir = open(box_git->git_dir, O_PATH | O_DIRECTORY | O_CLOEXEC),
        .cache = cache,
    };
    if (self.git_dir < 0)
        return fail(err, -errno, "cannot open %s: %m", box_git->git_dir);
    if (!self.users_objects || repository_tips(repository, "", &self.tips) < 0)
        return fail_memory(err);
    ids_sort(&self.tips);
    self.git = (struct git){
        .trust = GIT_AS_USER,
        .git_dir = box_git->git_dir,
        .work_tree = box_git->work_tree,
        .objects = cache->path,
        .alternates = { self.users_objects },
        .activity = "packing git's history, which later boxes will reuse",
    };
    int result = update_cache(&self, with_staged, err);
    progress_end();
    if (result == 0)
        return 0;
    object_cache_load(cache);
    return fail_advising(err, "check the free space in %s, and run `git fsck`", state->path);
}
