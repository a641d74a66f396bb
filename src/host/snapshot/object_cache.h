/* The packs that Cordon has made of one repository: objects/KEY in the state folder. Boxes get hard
 * links to them, so any of the cache may be deleted. packing.c decides what each pack holds. */
#pragma once

#include "host/git/box_git.h"
#include "host/git/repository.h"

#define PACK_FOLDER "pack"
#define CHAIN_MAX 24

/* A hash of all that decides what a pack holds. */
struct pack_key {
    char text[65];
};

struct cached_pack {
    struct object_id name; /* "" if there was nothing to pack */
    struct strlist tips;   /* in the chain only; sorted */
    struct pack_key key;   /* outside the chain only */
    uint64_t size;
};

struct object_cache {
    char *path;
    int dir;                    /* locked */
    int packs;                  /* its PACK_FOLDER */
    struct buf stored;          /* the record, as it was read */
    struct pack_key format_key; /* a hash of the object format and the shallow commits */
    struct strlist tips; /* the refs at the last start, sorted; they reach all of the chain */
    /* Each pack holds the objects that its tips reach and that no earlier pack's tips reach. */
    struct cached_pack chain[CHAIN_MAX];
    size_t chain_length;
    struct cached_pack late;   /* objects that were missing for the chain, and arrived later */
    struct cached_pack staged; /* what only the index or an unfinished merge reaches */
};

#define OBJECT_CACHE_INIT      \
    {                          \
        .dir = -1, .packs = -1 \
    }

struct pack_file {
    char name[OBJECT_ID_MAX + 32];
};

struct pack_key pack_key_of(const struct buf *bytes);
/* "pack-NAME.ENDING" */
struct pack_file pack_file(const struct cached_pack *pack, const char *ending);

void object_cache_close(struct object_cache *cache);
/* Waits for the lock, and loads the cache of the repository whose git folder is COMMON_DIR. */
int object_cache_open(const struct state *state, const char *common_dir, struct object_cache *cache,
                      struct error *err);
/* Reloads the saved record, or starts empty if the record or a pack is damaged or missing. Loading
 * and saving both delete the files that the record does not name. */
void object_cache_load(struct object_cache *cache);
int object_cache_save(struct object_cache *cache, struct error *err);
/* Packs what BOX_GIT needs and the cache lacks, and saves the cache. It is in packing.c. */
int object_cache_update(const struct state *state, struct object_cache *cache,
                        const struct repository *repository, const struct box_git *box_git,
                        bool with_staged, struct error *err);
/* Keeps the first LENGTH packs of the chain. */
void object_cache_shorten(struct object_cache *cache, size_t length);
/* The Nth pack, counting the chain first, or NULL past the last. */
struct cached_pack *object_cache_pack(struct object_cache *cache, size_t n);
/* Deletes the caches of repositories that are gone, or that no new box has used for 30 days. */
void object_caches_expire(const struct state *state);
