#include "host/image/store.h"

#include "host/state/file_key.h"
#include "host/state/trash.h"
#include "lib/base/folder.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#include <sys/file.h>
#include <sys/stat.h>

#define LINK_PREFIX "source-"
#define LOCK_PREFIX "fetching-"
#define REMOVED "removed"

struct entry_name {
    char text[sizeof LOCK_PREFIX + sizeof(struct file_key) + IMAGE_ID_MAX];
};

static struct entry_name name_for(const char *prefix, const char *source)
{
    struct entry_name name;
    snprintf(name.text, sizeof name.text, "%s%s", prefix, file_key_of(source, strlen(source)).text);
    return name;
}

int image_hold(int images, const char *digest, struct box *box)
{
    AUTO_CLOSE int folder = open_beneath(images, digest, O_RDONLY | O_DIRECTORY);
    TRY(folder);
    struct stat held, named;
    if (flock(folder, LOCK_SH) < 0 || fstat(folder, &held) < 0 ||
        fstatat(images, digest, &named, 0) < 0)
        return last_errno();
    /* The image may have been pruned, and even unpacked again, while this process waited. */
    if (held.st_ino != named.st_ino)
        return -ENOENT;
    /* For `prune --older-than`. */
    futimens(folder, NULL);
    TRY(text_copy(box->image, sizeof box->image, digest));
    return take_fd(&folder);
}

int image_hold_noted(int images, const char *source, struct box *box)
{
    char digest[IMAGE_ID_MAX + 1] = { 0 };
    if (readlinkat(images, name_for(LINK_PREFIX, source).text, digest, IMAGE_ID_MAX) < 0)
        return last_errno();
    return image_hold(images, digest, box);
}

int image_note(int images, const char *source, const struct box *box, struct error *err)
{
    const struct entry_name link = name_for(LINK_PREFIX, source);
    unlinkat(images, link.text, 0);
    if (symlinkat(box->image, images, link.text) < 0 && errno != EEXIST)
        return fail(err, -errno, "cannot note its digest: %m");
    return 0;
}

int image_lock_source(int images, const char *source, const char *activity, struct error *err)
{
    const struct entry_name name = name_for(LOCK_PREFIX, source);
    AUTO_CLOSE int trial = open_beneath(images, name.text, O_RDWR);
    if (trial >= 0 && flock(trial, LOCK_EX | LOCK_NB) < 0)
        say("another start is %s; waiting for it", activity);
    close_fd(&trial);
    int lock = file_lock(images, name.text);
    return lock < 0 ? fail(err, lock, "cannot lock the images: %m") : lock;
}

/* An image that no start holds, or can hold until LOCK is closed. */
struct candidate {
    const char *digest;
    int lock; /* -1 once a box turns out to use it */
};

struct sweep {
    struct image_pruning *pruning;
    int images;
    struct strlist names;
    struct candidate *candidates;
    size_t count;
};

static void sweep_free(struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->count; i++)
        close_fd(&sweep->candidates[i].lock);
    free(sweep->candidates);
    strlist_free(&sweep->names);
    close_fd(&sweep->images);
}

static int consider(struct sweep *sweep, const char *name, struct error *err)
{
    if (strspn(name, "0123456789abcdef") != IMAGE_ID_MAX)
        return 0;
    AUTO_CLOSE int folder = open_beneath(sweep->images, name, O_RDONLY | O_DIRECTORY);
    struct stat status;
    if (folder < 0 || flock(folder, LOCK_EX | LOCK_NB) < 0 || fstat(folder, &status) < 0 ||
        status.st_mtime > sweep->pruning->used_before)
        return 0;
    struct candidate *added = ARRAY_APPEND(sweep->candidates, sweep->count);
    if (!added)
        return fail_memory(err);
    *added = (struct candidate){ name, take_fd(&folder) };
    return 0;
}

static int spare_image_of(void *context, struct box *box, struct error *err)
{
    struct sweep *sweep = context;
    for (size_t i = 0; i < sweep->count && !strlist_has(sweep->pruning->gone, box->id); i++)
        if (text_equal(sweep->candidates[i].digest, box->image) ||
            text_equal(sweep->candidates[i].digest, box->setup))
            close_fd(&sweep->candidates[i].lock);
    return 0;
}

/* The boxes are read twice, because one may be restored from the trash meanwhile. */
static int spare_used(const struct state *state, struct sweep *sweep, struct error *err)
{
    TRY(box_each(state, spare_image_of, sweep, err));
    TRY(trash_each(state, spare_image_of, sweep, err));
    return box_each(state, spare_image_of, sweep, err);
}

/* The image is renamed first, so that no box can start on half of it. */
static int remove_image(int images, const char *digest, struct error *err)
{
    struct entry_name disk;
    snprintf(disk.text, sizeof disk.text, "%s" IMAGE_DISK_SUFFIX, digest);
    int result = tree_remove(images, disk.text);
    if (result == 0)
        result = renameat(images, digest, images, REMOVED) < 0 ? last_errno()
                                                               : tree_remove(images, REMOVED);
    return result < 0 ? fail(err, result, "cannot remove the image %s: %m", digest) : 0;
}

/* Links to removed images, and the locks that nobody holds. */
static void remove_stale_names(const struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->names.count; i++) {
        const char *name = sweep->names.items[i];
        AUTO_CLOSE int lock =
            text_after(name, LOCK_PREFIX) ? open_beneath(sweep->images, name, O_RDWR) : -1;
        if ((text_after(name, LINK_PREFIX) && faccessat(sweep->images, name, F_OK, 0) < 0) ||
            (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0))
            unlinkat(sweep->images, name, 0);
    }
}

static int remove_unused(struct sweep *sweep, struct error *err)
{
    static const char *const leftovers[] = { REMOVED, IMAGE_DRAFT, IMAGE_DISK_DRAFT };
    struct image_pruning *pruning = sweep->pruning;
    for (size_t i = 0; i < COUNT(leftovers) && !pruning->dry_run; i++)
        tree_remove(sweep->images, leftovers[i]);
    for (const struct candidate *each = sweep->candidates; each < sweep->candidates + sweep->count;
         each++) {
        if (each->lock >= 0 && !pruning->dry_run)
            TRY(remove_image(sweep->images, each->digest, err));
        if (each->lock >= 0 && strlist_add(&pruning->removed, each->digest) < 0)
            return fail_memory(err);
    }
    if (!pruning->dry_run)
        remove_stale_names(sweep);
    return 0;
}

int images_prune(const struct state *state, struct image_pruning *pruning, struct error *err)
{
    AUTO(sweep_free) struct sweep sweep = { pruning };
    sweep.images = open_beneath(state->fd, IMAGES_FOLDER, O_RDONLY | O_DIRECTORY);
    if (sweep.images == -ENOENT)
        return 0;
    AUTO_CLOSE int lock = sweep.images < 0 ? sweep.images : file_lock(sweep.images, IMAGES_LOCK);
    int result = lock < 0 ? lock : folder_list(sweep.images, &sweep.names);
    if (result < 0)
        return fail(err, result, "cannot list the images: %m");
    for (size_t i = 0; i < sweep.names.count; i++)
        TRY(consider(&sweep, sweep.names.items[i], err));
    if (sweep.count > 0)
        TRY(spare_used(state, &sweep, err));
    return remove_unused(&sweep, err);
}
