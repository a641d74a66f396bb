#include "host/snapshot/search.h"

#include "host/state/file_key.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/changeset/change.h"

#include <limits.h>
#include <stdio.h>
#include <time.h>

#define SEARCHED_FOLDER "searched"
#define CACHE_MAX (256 * MIB)
#define NAMES_WORTH_CACHING 2000
/* A folder that changed this recently could change again and keep the same ctime. */
#define SETTLED_SECONDS 2

/* The cached result for a folder. The folder's names cannot change unless its ctime does. */
struct record {
    const char *path;
    uint64_t inode;
    uint64_t ctime;
    struct reader suspects; /* the type and name of each entry that may have to be withheld */
};

struct searching {
    const struct search *search;
    struct buf cached;
    struct record *records; /* parsed from `cached`, and sorted by path */
    size_t count;
    struct buf next; /* the cache for the next search */
    size_t listed;   /* how many names have been read */
    time_t started;
    struct error *err;
};

static void searching_free(struct searching *self)
{
    buf_free(&self->cached);
    buf_free(&self->next);
    free(self->records);
}

static int compare_records(const void *one, const void *other)
{
    return strcmp(((const struct record *)one)->path, ((const struct record *)other)->path);
}

static void put_record(struct searching *self, const struct record *record)
{
    buf_put_string(&self->next, record->path);
    buf_put_u64(&self->next, record->inode);
    buf_put_u64(&self->next, record->ctime);
    buf_put_blob(&self->next, record->suspects.next, record->suspects.left);
}

static void load_cache(struct searching *self, int dir, const char *name)
{
    const struct buf *signature = &self->search->hiding->signature;
    if (dir < 0 || file_read(dir, name, &self->cached) < 0)
        return;
    struct reader fields = reader_of(self->cached.data, self->cached.len);
    fields.failed |= !text_equal(reader_string(&fields, SIZE_MAX), buf_text(signature));
    while (fields.left > 0 && !fields.failed) {
        struct record record = { reader_string(&fields, PATH_MAX) };
        record.inode = reader_u64(&fields);
        record.ctime = reader_u64(&fields);
        size_t len = 0;
        const void *suspects = reader_blob(&fields, &len);
        record.suspects = reader_of(suspects, len);
        struct record *slot = ARRAY_APPEND(self->records, self->count);
        if (slot)
            *slot = record;
        fields.failed |= !slot;
    }
    /* The top folder's record comes last, so a cache without it was cut short. */
    if (fields.failed || self->count == 0 || self->records[self->count - 1].path[0])
        self->count = 0;
    else
        qsort(self->records, self->count, sizeof *self->records, compare_records);
}

/* False if PATH is too long. */
static bool join(char path[PATH_MAX], const char *folder, const char *name)
{
    return snprintf(path, PATH_MAX, "%s%s%s", folder, folder[0] && name[0] ? "/" : "", name) <
           PATH_MAX;
}

static struct hiding_scope scope_in(const struct search *search, const char *whole)
{
    struct hiding_scope scope, top;
    hiding_reach(search->hiding, whole, &scope);
    if (!search->is_named)
        return scope;
    hiding_reach(search->hiding, search->prefix, &top);
    scope.hidden &= !top.hidden;
    scope.is_secret_folder &= !top.is_secret_folder;
    return scope;
}

/* PATH is relative to the searched folder; WHOLE also has search->prefix. No link is followed. */
static enum secrecy classify(const struct search *search, const struct hiding_scope *scope,
                             uint8_t type, const char *path, const char *whole, struct buf *shown)
{
    const struct credential *row;
    if (type == DT_DIR || hiding_test(search->hiding, scope, whole, &row))
        return SECRECY_WHOLE;
    if (!row)
        return SECRECY_NONE;
    if (type == DT_LNK && row->test < IF_HAS_KEY)
        return SECRECY_WHOLE;
    return hiding_classify(row, search->dir, path, shown);
}

static int report(const struct searching *self, const char *folder, struct reader suspects)
{
    const struct search *search = self->search;
    char path[PATH_MAX], whole[PATH_MAX];
    if (suspects.left == 0 || !join(whole, search->prefix, folder))
        return 0;
    const struct hiding_scope scope = scope_in(search, whole);
    while (suspects.left > 0 && !suspects.failed) {
        uint8_t type = reader_u8(&suspects);
        const char *name = reader_string(&suspects, NAME_MAX);
        if (!join(path, folder, name) || !join(whole, search->prefix, path))
            return fail(self->err, -ENAMETOOLONG, "%s is nested too deep to search", search->name);
        AUTO_BUF struct buf shown = { 0 };
        enum secrecy secrecy = classify(search, &scope, type, path, whole, &shown);
        const struct finding finding = { path, secrecy == SECRECY_LINES ? &shown : NULL };
        if (secrecy != SECRECY_NONE)
            TRY(search->found(search->context, &finding, self->err));
    }
    return 0;
}

/* Any file may be a key, but to read them all at each start would cost too much. So a file with an
 * ordinary name is read only when its folder has changed. */
static bool is_suspect(const struct search *search, const struct hiding_scope *scope, int dir,
                       const char *whole)
{
    const struct credential *row;
    AUTO_BUF struct buf unused = { 0 };
    if (hiding_test(search->hiding, scope, whole, &row))
        return true;
    return row && (row->test != IF_IS_KEY || hiding_classify(row, dir, path_name(whole), &unused));
}

static bool is_cached(const struct searching *self, const char *path)
{
    return self->count > 0 && bsearch(&(struct record){ path }, self->records, self->count,
                                      sizeof *self->records, compare_records);
}

static int search_folder(struct searching *self, const char *path, int depth);

static int search_entries(struct searching *self, int dir, const char *path, int depth,
                          struct buf *suspects)
{
    const struct search *search = self->search;
    AUTO_LISTING struct listing listing = { 0 };
    AUTO_FREE char *folder = path_join(search->prefix, path);
    int result = folder ? listing_read(dir, SIZE_MAX, &listing) : -ENOMEM;
    if (result < 0)
        return fail(self->err, result, "cannot search %s/%s: %m", search->name, path);
    const struct hiding_scope scope = scope_in(search, folder);
    for (struct listed entry; listing_next(&listing, &entry); self->listed++) {
        char whole[PATH_MAX];
        if (!join(whole, folder, entry.name) || depth > DEPTH_MAX)
            return fail(self->err, -ENAMETOOLONG, "%s/%.200s is nested too deep to search",
                        search->name, path);
        const char *inner = whole + strlen(search->prefix) + (search->prefix[0] != '\0');
        struct hiding_scope within = scope;
        if (entry.type == DT_DIR ? hiding_enter(search->hiding, &within, whole) != FOLDER_ENTERED
                                 : is_suspect(search, &scope, dir, whole)) {
            buf_put_u8(suspects, entry.type);
            buf_put_string(suspects, entry.name);
        } else if (entry.type == DT_DIR && !is_cached(self, inner) &&
                   !(scope.in_git && text_equal(entry.name, "objects"))) {
            TRY(search_folder(self, inner, depth + 1));
        }
    }
    return suspects->failed ? fail_memory(self->err) : 0;
}

/* A folder that cannot be listed is withheld: in a layer, the box could chmod and read it. */
static int search_folder(struct searching *self, const char *path, int depth)
{
    const struct search *search = self->search;
    AUTO_CLOSE int dir = open_beneath(search->dir, path, O_RDONLY | O_DIRECTORY);
    struct stat status;
    if (dir == -ENOENT || dir == -ENOTDIR || dir == -ELOOP)
        return 0;
    if (dir == -EACCES && path[0]) {
        put_record(self, &(struct record){ path });
        return search->found(search->context, &(struct finding){ path, NULL, true }, self->err);
    }
    if (dir < 0 || fstat(dir, &status) < 0)
        return fail(self->err, dir < 0 ? dir : -errno, "cannot search %s/%s for files to hide: %m",
                    search->name, path);
    progress("searching %s: %zu names", search->name, self->listed);
    AUTO_BUF struct buf suspects = { .limit = CACHE_MAX };
    TRY(search_entries(self, dir, path, depth, &suspects));
    bool is_settled = status.st_ctime + SETTLED_SECONDS < self->started;
    const struct record record = { path, status.st_ino,
                                   is_settled ? (uint64_t)version_of(&status).ctime : 0,
                                   reader_of(suspects.data, suspects.len) };
    put_record(self, &record);
    return report(self, path, record.suspects);
}

static bool is_unchanged(int top, const struct record *record)
{
    struct stat status;
    /* A parent folder may have become a link, which must not be masked as a folder. */
    AUTO_CLOSE int plain = record->suspects.left ? open_beneath(top, record->path, O_PATH) : -1;
    return (plain >= 0 || !record->suspects.left) &&
           fstatat(top, record->path, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0 &&
           status.st_ino == record->inode && (uint64_t)version_of(&status).ctime == record->ctime;
}

static int search_all(struct searching *self)
{
    for (size_t i = self->count; i-- > 0;) {
        const struct record *record = &self->records[i];
        if (is_unchanged(self->search->dir, record)) {
            put_record(self, record);
            TRY(report(self, record->path, record->suspects));
        } else {
            TRY(search_folder(self, record->path, 0));
        }
    }
    return self->count > 0 ? 0 : search_folder(self, "", 0);
}

int search_run(const struct search *search, struct error *err)
{
    AUTO(searching_free)
    struct searching self = {
        search, { .limit = CACHE_MAX }, .next.limit = CACHE_MAX, .started = time(NULL), .err = err,
    };
    AUTO_FREE char *key = text_format("%s\n%s", search->name, search->prefix);
    if (!key)
        return fail_memory(err);
    const struct file_key name = file_key_of(key, strlen(key));
    AUTO_CLOSE int cache_dir =
        search->state ? state_folder(search->state, SEARCHED_FOLDER, NULL) : -1;
    load_cache(&self, cache_dir, name.text);
    buf_put_string(&self.next, buf_text(&search->hiding->signature));
    int result = search_all(&self);
    progress_end();
    /* If this fails, the next search only takes longer. */
    if (result == 0 && cache_dir >= 0 && !self.next.failed &&
        self.listed >= (self.count > 0 ? 1 : NAMES_WORTH_CACHING))
        file_replace(cache_dir, name.text, self.next.data, self.next.len, SURVIVES_KILL);
    return result;
}
