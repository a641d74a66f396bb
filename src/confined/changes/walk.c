#include "confined/changes/walk.h"

#include "host/state/checkpoints.h"
#include "lib/base/folder.h"
#include "lib/base/text.h"

#include <sys/xattr.h>

#define GIT_DEPTH_MAX 32

/* A folder of the box. In a layer, `dir` is the overlay's upper folder and `lower` the user's. */
struct folder {
    int dir;   /* -1 if the box has removed it from a layer */
    int lower; /* or -1 */
    int mask;  /* the overlay folder between them that hides secrets, or -1 */
    bool in_layer;
    bool has_moved;    /* the box moved the layer here, so every file in it is new */
    bool is_replaced;  /* the user moved the lower folder, or a parent of it, here */
    bool covers_lower; /* nothing of the lower folder shows through */
    bool ignored;
    bool in_git; /* only a checkpoint goes there */
    const struct ignore_scope *scope;
    struct changes base; /* a view of the base's entries beneath it */
};

static void folder_close(struct folder *folder)
{
    close_fd(&folder->dir);
    close_fd(&folder->lower);
    close_fd(&folder->mask);
}

/* The mode is 0 if nothing is there. */
static int stat_file(const struct walk *walk, int dir, const char *name, struct walk_file *file)
{
    *file = (struct walk_file){ .dir = dir, .name = name };
    struct stat status;
    if (dir < 0 || fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return dir < 0 || errno == ENOENT ? 0 : walk_fail(walk, -errno);
    file->version = version_of(&status);
    file->allocated = (uint64_t)status.st_blocks * 512;
    return 0;
}

/* Describes the user's side of a layer as the box saw it. A whiteout in the mask is neither a file
 * nor a folder, so a hidden file is never read and never counts as deleted. */
static int stat_lower(const struct walk *walk, const struct folder *folder, const char *name,
                      struct walk_file *file)
{
    TRY(stat_file(walk, folder->mask, name, file));
    if (file->version.mode && !S_ISDIR(file->version.mode))
        return 0;
    return stat_file(walk, folder->lower, name, file);
}

static int walk_folder(struct walk *walk, struct folder *folder);

static bool is_opaque(int dir)
{
    char mark = 0;
    return fgetxattr(dir, "user.overlay.opaque", &mark, 1) == 1 && mark == 'y';
}

static int reopen(int folder)
{
    return open_beneath(folder, ".", O_RDONLY | O_DIRECTORY);
}

/* Adding or removing a name sets both times of a folder, and moving it only its ctime. */
static bool was_moved(const struct walk *walk, int folder)
{
    struct stat status;
    if (fstat(folder, &status) < 0)
        return false;
    const struct version version = version_of(&status);
    return version.ctime > walk->request.started && version.mtime <= walk->request.started;
}

/* Called at a layer's original path. If the layer has gone, all its files count as deleted. */
static void enter_layer(struct walk_layer *layer, struct folder *folder)
{
    if (layer->is_in_place) {
        close_fd(&folder->dir);
        folder->dir = reopen(layer->upper);
    }
    folder->lower = reopen(layer->lower);
    folder->mask = reopen(layer->mask);
    folder->covers_lower = !layer->is_in_place;
    folder->in_layer = folder->ignored = true;
}

/* The box can copy a layer's attribute to other folders, so only the first one found counts. */
static void enter_moved_layer(struct walk *walk, struct folder *folder)
{
    size_t number = (size_t)layer_mounted_on(folder->dir);
    struct walk_layer *layer = number < walk->origin.layers.count ? &walk->layers[number] : NULL;
    if (!layer || layer->is_in_place || layer->moved_to[0])
        return;
    text_copy(layer->moved_to, sizeof layer->moved_to, walk->path);
    folder_close(folder);
    folder->dir = reopen(layer->upper);
    folder->lower = reopen(layer->lower);
    folder->mask = reopen(layer->mask);
    folder->covers_lower = false;
    folder->in_layer = folder->has_moved = true;
}

static void enter_any_layer(struct walk *walk, struct folder *folder)
{
    if (walk->origin.layers.count > 0 && !folder->has_moved)
        enter_moved_layer(walk, folder);
    for (size_t i = 0; i < walk->origin.layers.count; i++) {
        if (!text_equal(walk->origin.layers.items[i], walk->path))
            continue;
        walk->layers[i].was_visited = true;
        if (!folder->has_moved)
            enter_layer(&walk->layers[i], folder);
    }
}

/* A timed checkpoint does not pause the box. */
static bool has_just_gone(const struct walk *walk, int code)
{
    return walk_is_checkpoint(walk) && (code == -ENOENT || code == -ENOTDIR || code == -ELOOP);
}

static int descend(struct walk *walk, const struct folder *parent, const struct walk_file *now,
                   const struct walk_file *lower)
{
    AUTO(folder_close) struct folder folder = *parent;
    folder.dir = folder.lower = folder.mask = -1;
    folder.in_git |= text_equal(now->name, ".git");
    folder.scope = folder.in_git ? NULL : folder.scope;
    folder.ignored = parent->ignored || scope_ignores(folder.scope, walk->path, true);
    if (folder.ignored && walk_is_checkpoint(walk) && !checkpoint_enters_ignored(walk))
        return 0;
    bool is_there = S_ISDIR(now->version.mode);
    if (walk->depth == DEPTH_MAX)
        return is_there ? walk_too_deep(walk, folder.ignored) : 0;
    if (is_there)
        folder.dir = open_beneath(parent->dir, now->name, O_RDONLY | O_DIRECTORY);
    if (S_ISDIR(lower->version.mode))
        folder.lower = open_beneath(parent->lower, lower->name, O_RDONLY | O_DIRECTORY);
    if (S_ISDIR(lower->version.mode) && parent->mask >= 0)
        folder.mask = open_beneath(parent->mask, lower->name, O_PATH | O_DIRECTORY);
    if (parent->in_layer)
        folder.covers_lower =
            parent->covers_lower || (is_there ? is_opaque(folder.dir) : !parent->has_moved);
    enter_any_layer(walk, &folder);
    folder.is_replaced |= folder.lower >= 0 && was_moved(walk, folder.lower);
    if (is_there && folder.dir < 0)
        return has_just_gone(walk, folder.dir) ? 0 : walk_fail(walk, folder.dir);
    walk->depth++;
    int result = walk_folder(walk, &folder);
    walk->depth--;
    return result;
}

/* True if the user changed the file after the box started. A moved or unpacked file has an old
 * mtime, so the ctime counts too, except for a file that an undo put back. */
static bool is_edited(const struct walk *walk, const struct folder *folder,
                      const struct version *lower)
{
    const struct change *restored = changes_find(&walk->restored, walk->path);
    if (restored && restored->after.size == lower->size && restored->after.mtime == lower->mtime)
        return false;
    return folder->is_replaced || lower->ctime > walk->request.started ||
           lower->mtime > walk->request.started;
}

static int compare_file(struct walk *walk, const struct folder *folder, struct walk_file *now,
                        struct walk_file *lower)
{
    bool has_now = version_has_content(&now->version);
    bool has_lower = version_has_content(&lower->version);
    if (!has_now && !has_lower)
        return 0;
    struct change *entry = changes_find(&folder->base, walk->path);
    if (entry && S_ISDIR(entry->after.mode))
        entry = NULL;
    if (entry)
        entry->flags |= CHANGE_VISITED;
    lower->is_edited = has_lower && is_edited(walk, folder, &lower->version);
    /* A file that the user added to a layer's folder later was not deleted by the box. */
    if (entry || (!has_now && lower->is_edited))
        has_lower = false;
    /* A sync may have changed the rules, and a checkpoint must hold all that a diff can show. */
    bool ignored = !entry || (entry->flags & CHANGE_IGNORED);
    if (ignored && (!entry || walk_is_checkpoint(walk)))
        ignored = folder->ignored || scope_ignores(folder->scope, walk->path, false);
    return walk_compare(walk, entry, has_lower ? lower : NULL, has_now ? now : NULL, ignored);
}

static int visit_path(struct walk *walk, const struct folder *folder, const char *name)
{
    struct walk_file now, lower;
    TRY(stat_file(walk, folder->dir, name, &now));
    TRY(stat_lower(walk, folder, name, &lower));
    uint32_t mode = now.version.mode;
    if (walk->path_len > CHANGE_PATH_MAX)
        return mode ? walk_too_deep(walk, folder->ignored) : 0;
    /* In a layer, a device is the mark that an overlay leaves for what was removed. */
    bool is_device = !folder->in_layer && (S_ISCHR(mode) || S_ISBLK(mode));
    walk->special += walk_is_checkpoint(walk) ? folder->in_git && S_ISFIFO(mode)
                                              : S_ISFIFO(mode) || S_ISSOCK(mode) || is_device;
    if (!folder->has_moved)
        TRY(compare_file(walk, folder, &now, &lower));
    else
        TRY(compare_file(walk, folder, mode ? &now : &lower, &(struct walk_file){ 0 }));
    if (folder->has_moved && mode && !S_ISDIR(mode))
        return 0;
    return S_ISDIR(mode) || S_ISDIR(lower.version.mode) ? descend(walk, folder, &now, &lower) : 0;
}

static int visit(struct walk *walk, const struct folder *folder, const char *name)
{
    size_t outer_len = walk->path_len, len = strlen(name);
    if (name_is_git(name, len) && !walk_is_checkpoint(walk))
        return 0;
    if (len > NAME_MAX)
        return walk_fail(walk, -ENAMETOOLONG);
    if (outer_len > 0)
        walk->path[walk->path_len++] = '/';
    memcpy(walk->path + walk->path_len, name, len + 1);
    walk->path_len += len;
    int result =
        folder->in_git && checkpoint_skips_in_git(walk->path) ? 0 : visit_path(walk, folder, name);
    walk->path[walk->path_len = outer_len] = '\0';
    return result;
}

/* With ONLY_MISSING, only the names that the box's folder lacks. */
static int visit_all(struct walk *walk, const struct folder *folder, int dir, bool only_missing)
{
    AUTO_LISTING struct listing listing = { .by_inode = true };
    int result = dir < 0 ? 0 : listing_read(dir, SIZE_MAX, &listing);
    if (result < 0)
        return has_just_gone(walk, result) ? 0 : walk_fail(walk, result);
    /* Git's objects come last, so that they include those of the refs that were seen. */
    bool has_objects = folder->in_git && listing_has(&listing, "objects");
    for (struct listed entry; listing_next(&listing, &entry);) {
        struct walk_file upper = { 0 };
        if (has_objects && text_equal(entry.name, "objects"))
            continue;
        if (only_missing)
            TRY(stat_file(walk, folder->dir, entry.name, &upper));
        if (!upper.version.mode)
            TRY(visit(walk, folder, entry.name));
    }
    return has_objects ? visit(walk, folder, "objects") : 0;
}

static int walk_folder(struct walk *walk, struct folder *folder)
{
    AUTO(patterns_free) struct patterns patterns = { 0 };
    struct ignore_scope scope = { .prefix = walk->path_len + (walk->path_len > 0) };
    struct folder scoped = *folder;
    scoped.base = changes_beneath(&walk->base, walk->path);
    const struct change *rules = changes_find(&walk->rules, walk->path);
    if (rules) {
        AUTO_BUF struct buf text = { 0 };
        int result = contents_load(&walk->contents, &rules->after, &text)
                         ?: patterns_parse(&patterns, buf_text(&text));
        if (result < 0)
            return fail(walk->err, result, "cannot load the ignore rules that were kept: %m");
        scope.patterns = patterns;
        scope.outer = rules->flags & CHANGE_REPOSITORY ? NULL : folder->scope;
        scoped.scope = &scope;
    }
    TRY(visit_all(walk, &scoped, folder->dir, false));
    /* The lower folder's other files are changes too if the layer was removed or moved here. */
    return folder->covers_lower != folder->has_moved ? visit_all(walk, &scoped, folder->lower, true)
                                                     : 0;
}

/* Walks the layers whose original path is no longer a folder in the box. */
static int walk_vanished_layers(struct walk *walk)
{
    for (size_t i = 0; i < walk->origin.layers.count; i++) {
        if (walk->layers[i].was_visited)
            continue;
        AUTO(folder_close) struct folder folder = { .dir = -1, .mask = -1 };
        text_copy(walk->path, sizeof walk->path, walk->origin.layers.items[i]);
        walk->path_len = strlen(walk->path);
        enter_layer(&walk->layers[i], &folder);
        TRY(walk_folder(walk, &folder));
    }
    return 0;
}

static int find_deletions(struct walk *walk)
{
    for (EACH_CHANGE(entry, &walk->base)) {
        if ((entry->flags & CHANGE_VISITED) || !version_has_content(&entry->after))
            continue;
        text_copy(walk->path, sizeof walk->path, entry->path);
        TRY(walk_compare(walk, entry, NULL, NULL, entry->flags & CHANGE_IGNORED));
    }
    return 0;
}

int walk_tree(struct walk *walk)
{
    AUTO(folder_close) struct folder top = { .lower = -1, .mask = -1 };
    top.dir = reopen(walk->copy);
    if (top.dir < 0)
        return fail(walk->err, top.dir, "cannot open its copy: %m");
    TRY(walk_folder(walk, &top));
    TRY(walk_vanished_layers(walk));
    TRY(find_deletions(walk));
    changes_sort(&walk->changes);
    return 0;
}

static bool holds_only_files(int parent, const char *name, int depth)
{
    AUTO_CLOSE int dir = open_beneath(parent, name, O_RDONLY | O_DIRECTORY);
    AUTO_LISTING struct listing listing = { 0 };
    if (dir < 0 || depth > GIT_DEPTH_MAX || listing_read(dir, SIZE_MAX, &listing) < 0)
        return false;
    for (struct listed entry; listing_next(&listing, &entry);) {
        bool is_unread =
            depth == 0 && (text_equal(entry.name, "hooks") || text_equal(entry.name, "filtered"));
        if (entry.type != DT_REG && entry.type != DT_SOCK && !is_unread &&
            !(entry.type == DT_DIR && holds_only_files(dir, entry.name, depth + 1)))
            return false;
    }
    return true;
}

enum git_use walk_git(int copy)
{
    AUTO_CLOSE int objects = open_beneath(copy, ".git/objects", O_RDONLY | O_DIRECTORY);
    AUTO_LISTING struct listing listing = { 0 };
    if (objects < 0 || listing_read(objects, 2, &listing) < 0)
        return objects == -ENOENT ? GIT_UNUSED : GIT_TAMPERED;
    if (!holds_only_files(copy, ".git", 0))
        return GIT_TAMPERED;
    for (struct listed entry; listing_next(&listing, &entry);)
        if (!text_equal(entry.name, "info"))
            return GIT_USED;
    return GIT_UNUSED;
}

bool walk_inner_git(const struct walk *walk)
{
    for (EACH_CHANGE(entry, &walk->rules)) {
        if (!(entry->flags & CHANGE_REPOSITORY) || !entry->path[0])
            continue;
        AUTO_CLOSE int top = open_beneath(walk->copy, entry->path, O_PATH | O_DIRECTORY);
        if (top >= 0 && walk_git(top) != GIT_UNUSED)
            return true;
    }
    return false;
}
