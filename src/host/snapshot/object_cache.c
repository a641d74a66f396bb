#include "host/snapshot/object_cache.h"

#include "lib/base/folder.h"
#include "lib/base/text.h"
#include "lib/changeset/stored.h"

#include <sodium.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#define CACHES_FOLDER "objects"
#define RECORD "record"
#define RECORD_FORMAT 1
#define REPOSITORY_LINK "repository"
#define UNUSED_SECONDS_MAX (30 * 24 * 3600)

struct pack_key pack_key_of(const struct buf *bytes)
{
    struct pack_key key;
    uint8_t hash[sizeof key.text / 2];
    crypto_generichash(hash, sizeof hash, (const uint8_t *)buf_text(bytes), bytes->len, NULL, 0);
    sodium_bin2hex(key.text, sizeof key.text, hash, sizeof hash);
    return key;
}

struct pack_file pack_file(const struct cached_pack *pack, const char *ending)
{
    struct pack_file file;
    snprintf(file.name, sizeof file.name, "pack-%s.%s", pack->name.text, ending);
    return file;
}

struct cached_pack *object_cache_pack(struct object_cache *cache, size_t n)
{
    struct cached_pack *const others[] = { &cache->late, &cache->staged };
    if (n < cache->chain_length)
        return &cache->chain[n];
    return n - cache->chain_length < COUNT(others) ? others[n - cache->chain_length] : NULL;
}

static void forget_pack(struct cached_pack *pack)
{
    strlist_free(&pack->tips);
    *pack = (struct cached_pack){ 0 };
}

void object_cache_shorten(struct object_cache *cache, size_t length)
{
    while (cache->chain_length > length)
        forget_pack(&cache->chain[--cache->chain_length]);
}

static void forget_all(struct object_cache *cache)
{
    object_cache_shorten(cache, 0);
    forget_pack(&cache->late);
    forget_pack(&cache->staged);
    strlist_free(&cache->tips);
    buf_free(&cache->stored);
}

void object_cache_close(struct object_cache *cache)
{
    forget_all(cache);
    free(take_ptr(&cache->path));
    close_fd(&cache->packs);
    close_fd(&cache->dir);
}

static bool is_recorded(struct object_cache *cache, const char *name)
{
    const struct cached_pack *pack;
    for (size_t i = 0; (pack = object_cache_pack(cache, i)); i++)
        if (text_after(name, pack_file(pack, "").name))
            return true;
    return text_equal(name, RECORD) || text_equal(name, REPOSITORY_LINK) ||
           text_equal(name, PACK_FOLDER);
}

static void delete_unrecorded(struct object_cache *cache)
{
    const int folders[] = { cache->dir, cache->packs };
    for (size_t i = 0; i < COUNT(folders); i++) {
        AUTO_STRLIST struct strlist names = { 0 };
        folder_list(folders[i], &names);
        for (size_t n = 0; n < names.count; n++)
            if (!is_recorded(cache, names.items[n]))
                tree_remove(folders[i], names.items[n]);
    }
}

static bool is_intact(const struct object_cache *cache, const struct cached_pack *pack)
{
    struct stat status;
    return !pack->name.text[0] ||
           (faccessat(cache->packs, pack_file(pack, "idx").name, F_OK, 0) == 0 &&
            fstatat(cache->packs, pack_file(pack, "pack").name, &status, 0) == 0 &&
            (uint64_t)status.st_size == pack->size);
}

static void read_key(struct reader *fields, struct pack_key *key)
{
    text_copy(key->text, sizeof key->text, reader_string(fields, sizeof key->text));
}

static bool read_record(struct object_cache *cache)
{
    struct reader fields;
    if (stored_read(cache->dir, RECORD, RECORD_FORMAT, &cache->stored, &fields, NULL) < 0)
        return false;
    read_key(&fields, &cache->format_key);
    reader_strlist(&fields, &cache->tips);
    uint32_t length = reader_u32(&fields);
    if (length > CHAIN_MAX)
        return false;
    cache->chain_length = length;
    struct cached_pack *pack;
    for (size_t i = 0; (pack = object_cache_pack(cache, i)); i++) {
        pack->name = object_id_in(reader_string(&fields, OBJECT_ID_MAX));
        pack->size = reader_u64(&fields);
        read_key(&fields, &pack->key);
        if (reader_strlist(&fields, &pack->tips) < 0 || !is_intact(cache, pack))
            return false;
    }
    return reader_finish(&fields) == 0;
}

void object_cache_load(struct object_cache *cache)
{
    forget_all(cache);
    if (!read_record(cache))
        forget_all(cache);
    delete_unrecorded(cache);
}

int object_cache_save(struct object_cache *cache, struct error *err)
{
    AUTO_BUF struct buf bytes = stored_begin(RECORD_FORMAT);
    buf_put_string(&bytes, cache->format_key.text);
    buf_put_strlist(&bytes, &cache->tips);
    buf_put_u32(&bytes, (uint32_t)cache->chain_length);
    const struct cached_pack *pack;
    for (size_t i = 0; (pack = object_cache_pack(cache, i)); i++) {
        buf_put_string(&bytes, pack->name.text);
        buf_put_u64(&bytes, pack->size);
        buf_put_string(&bytes, pack->key.text);
        buf_put_strlist(&bytes, &pack->tips);
    }
    if (bytes.failed)
        return fail_memory(err);
    if (bytes.len == cache->stored.len && memcmp(bytes.data, cache->stored.data, bytes.len) == 0)
        return 0;
    TRY(stored_write(cache->dir, RECORD, &bytes, SURVIVES_KILL, err));
    delete_unrecorded(cache);
    return 0;
}

/* Tries again if object_caches_expire deleted the folder during the wait for the lock. */
static int lock_folder(const struct state *state, const char *name, struct error *err)
{
    for (;;) {
        AUTO_CLOSE int place = state_folder(state, name, err);
        TRY(place);
        AUTO_CLOSE int dir = open_beneath(place, ".", O_RDONLY | O_DIRECTORY);
        struct stat status;
        if (dir < 0 || TEMP_FAILURE_RETRY(flock(dir, LOCK_EX)) < 0 || fstat(dir, &status) < 0)
            return fail(err, last_errno(), "cannot lock %s/%s: %m", state->path, name);
        if (status.st_nlink > 0)
            return take_fd(&dir);
    }
}

int object_cache_open(const struct state *state, const char *common_dir, struct object_cache *cache,
                      struct error *err)
{
    AUTO_BUF struct buf key = { 0 };
    buf_add_text(&key, common_dir);
    AUTO_FREE char *name = text_format(CACHES_FOLDER "/%.32s", pack_key_of(&key).text);
    if (key.failed || !name || !(cache->path = text_format("%s/%s", state->path, name)))
        return fail_memory(err);
    cache->dir = lock_folder(state, name, err);
    TRY(cache->dir);
    cache->packs = make_folders_beneath(cache->dir, PACK_FOLDER, 0700);
    if (cache->packs < 0)
        return fail(err, cache->packs, "cannot write in %s: %m", cache->path);
    /* Making a new cache deletes expired ones. The folder's mtime records its last use. */
    if (symlinkat(common_dir, cache->dir, REPOSITORY_LINK) == 0)
        object_caches_expire(state);
    futimens(cache->dir, NULL);
    object_cache_load(cache);
    return 0;
}

/* A folder with no link yet is one that another start has just made. */
static bool has_expired(int dir)
{
    struct stat status;
    return (fstat(dir, &status) == 0 && time(NULL) - status.st_mtime > UNUSED_SECONDS_MAX) ||
           (fstatat(dir, REPOSITORY_LINK, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            fstatat(dir, REPOSITORY_LINK, &status, 0) < 0 && errno == ENOENT);
}

void object_caches_expire(const struct state *state)
{
    AUTO_CLOSE int caches = open_beneath(state->fd, CACHES_FOLDER, O_PATH | O_DIRECTORY);
    AUTO_STRLIST struct strlist names = { 0 };
    folder_list(caches, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_CLOSE int dir = open_beneath(caches, names.items[i], O_RDONLY | O_DIRECTORY);
        if (dir >= 0 && flock(dir, LOCK_EX | LOCK_NB) == 0 && has_expired(dir))
            tree_remove(caches, names.items[i]);
    }
}
