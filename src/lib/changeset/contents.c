#include "lib/changeset/contents.h"

#include "lib/base/copy.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/changeset/delta.h"

#include <inttypes.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/param.h>

/* A file system can share blocks between files only at block boundaries. */
#define BLOCK ((uint64_t)4096)
/* A pack's number is odd. A version that has it less one is stored as a header and a delta. The
 * header is four u64: the length of both, and the pack, offset and size of the older content. */
#define IS_WHOLE 1
#define DELTA_HEADER (4 * sizeof(uint64_t))
#define DELTA_FILE_MIN (32 * KIB)
#define DELTA_SHARE 4

struct pack_name pack_name(uint64_t pack)
{
    struct pack_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64, pack);
    return name;
}

void contents_close(struct contents *contents)
{
    close_fd(&contents->dir);
    close_fd(&contents->checkpoints);
    close_fd(&contents->new_fd);
}

void contents_open(struct contents *contents, int box_dir)
{
    contents->dir = open_beneath(box_dir, CONTENTS_FOLDER, O_RDONLY | O_DIRECTORY);
    contents->checkpoints = open_beneath(box_dir, CHECKPOINTS_FOLDER, O_PATH | O_DIRECTORY);
}

void contents_take_pack(struct contents *to, struct contents *from)
{
    close_fd(&to->new_fd);
    to->new_fd = take_fd(&from->new_fd);
    to->new_pack = from->new_pack;
    to->new_size = from->new_size;
}

int contents_begin(struct contents *contents, int dir)
{
    randombytes_buf(&contents->new_pack, sizeof contents->new_pack);
    contents->new_pack |= IS_WHOLE;
    contents->new_fd =
        create_beneath(dir, pack_name(contents->new_pack).text, O_RDWR | O_EXCL, 0600);
    return MIN(contents->new_fd, 0);
}

void content_hash(const void *bytes, size_t len, struct version *version)
{
    version->size = len;
    crypto_generichash(version->hash, HASH_BYTES, bytes, len, NULL, 0);
}

static int write_at(int fd, const char *bytes, size_t len, uint64_t offset)
{
    for (size_t done = 0; done < len;) {
        ssize_t put = TEMP_FAILURE_RETRY(pwrite(fd, bytes + done, len - done, offset + done));
        if (put < 0)
            return last_errno();
        done += (size_t)put;
    }
    return 0;
}

/* Where the bytes go as they are hashed: any one of these, or nowhere. */
struct sink {
    const int *stream;
    struct buf *buf;
    const int *pack;
    uint64_t offset;
    content_scanner *scan;
    void *context;
    bool is_unhashed;
};

static int sink_write(const struct sink *sink, const char *bytes, size_t len, uint64_t at)
{
    if (sink->scan)
        sink->scan(sink->context, bytes, len, at);
    if (sink->stream)
        return fd_write_all(*sink->stream, bytes, len);
    if (sink->pack)
        return write_at(*sink->pack, bytes, len, sink->offset + at);
    return sink->buf ? buf_add(sink->buf, bytes, len) : 0;
}

static int read_and_hash(int fd, uint64_t offset, const struct sink *sink, struct version *version)
{
    char chunk[64 * KIB];
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, HASH_BYTES);
    for (uint64_t at = 0; at < version->size;) {
        size_t wanted = MIN(sizeof chunk, version->size - at);
        ssize_t got = TEMP_FAILURE_RETRY(pread(fd, chunk, wanted, (off_t)(offset + at)));
        if (got <= 0)
            return got < 0 ? last_errno() : -EPIPE;
        if (!sink->is_unhashed)
            crypto_generichash_update(&state, (const uint8_t *)chunk, (size_t)got);
        TRY(sink_write(sink, chunk, (size_t)got, at));
        at += (uint64_t)got;
    }
    crypto_generichash_final(&state, version->hash, HASH_BYTES);
    return 0;
}

int content_hash_file(int fd, struct version *version)
{
    return read_and_hash(fd, 0, &(struct sink){ 0 }, version);
}

static void reserve(struct contents *contents, uint64_t len, struct version *version)
{
    version->pack = contents->new_pack;
    version->offset = atomic_fetch_add(&contents->new_size, len);
}

int contents_keep(struct contents *contents, const void *bytes, struct version *version)
{
    reserve(contents, version->size, version);
    return write_at(contents->new_fd, bytes, version->size, version->offset);
}

int contents_keep_file(struct contents *contents, int fd, struct version *version)
{
    reserve(contents, version->size + 2 * BLOCK, version);
    version->offset = roundup(version->offset, BLOCK);
    TRY(copy_range(fd, contents->new_fd, version->offset, version->size));
    /* So that the pack does not end early if the file ends in a hole. */
    return write_at(contents->new_fd, "", 1, roundup(version->offset + version->size, BLOCK));
}

static int capture_link(struct contents *contents, int dir, const char *name,
                        struct version *version)
{
    char target[PATH_MAX];
    ssize_t len = readlinkat(dir, name, target, sizeof target);
    if (len < 0)
        return errno == EINVAL || errno == ENOENT ? -ESTALE : last_errno();
    content_hash(target, (size_t)len, version);
    return contents ? contents_keep(contents, target, version) : 0;
}

int contents_capture(struct contents *contents, int dir, const char *name, struct version *version)
{
    if (S_ISLNK(version->mode))
        return capture_link(contents, dir, name, version);
    AUTO_CLOSE int fd = open_beneath(dir, name, O_RDONLY | O_NONBLOCK);
    if (fd < 0)
        return fd == -ENOENT || fd == -ELOOP ? -ESTALE : fd;
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_size != version->size)
        return -ESTALE;
    struct sink sink = { 0 };
    if (contents) {
        reserve(contents, version->size, version);
        sink = (struct sink){ .pack = &contents->new_fd, .offset = version->offset };
    }
    int result = read_and_hash(fd, 0, &sink, version);
    return result == -EPIPE ? -ESTALE : result;
}

/* Reads a stretch of a pack, and sets its hash. */
static int read_stretch(const struct contents *contents, const struct sink *sink,
                        struct version *stretch)
{
    bool is_new = stretch->pack && stretch->pack == contents->new_pack;
    const struct pack_name name = pack_name(stretch->pack);
    AUTO_CLOSE int kept = is_new ? -1 : open_beneath(contents->dir, name.text, O_RDONLY);
    if (!is_new && kept < 0)
        kept = open_beneath(contents->checkpoints, name.text, O_RDONLY);
    if (!is_new && kept < 0)
        return -EBADMSG;
    int result = read_and_hash(is_new ? contents->new_fd : kept, stretch->offset, sink, stretch);
    return result == -EPIPE ? -EBADMSG : result;
}

/* The caller checks what it makes of these bytes, so they are not hashed. */
static int load_stretch(const struct contents *contents, struct version stretch, struct buf *out)
{
    out->limit = DELTA_FILE_MAX;
    if (!buf_reserve(out, stretch.size))
        return out->failed == -ENOMEM ? -ENOMEM : -EBADMSG;
    return read_stretch(contents, &(struct sink){ .buf = out, .is_unhashed = true }, &stretch);
}

int contents_locate(const struct contents *contents, const struct version *version,
                    struct version stretches[2])
{
    stretches[0] = *version;
    stretches[1] = (struct version){ 0 };
    if (!version->pack || (version->pack & IS_WHOLE))
        return 0;
    AUTO_BUF struct buf header = { 0 };
    stretches[0].pack |= IS_WHOLE;
    stretches[0].size = DELTA_HEADER;
    TRY(load_stretch(contents, stretches[0], &header));
    struct reader fields = reader_of(header.data, header.len);
    stretches[0].size = reader_u64(&fields);
    stretches[1].pack = reader_u64(&fields);
    stretches[1].offset = reader_u64(&fields);
    stretches[1].size = reader_u64(&fields);
    return 0;
}

static int read_back(const struct contents *contents, const struct version *version,
                     const struct sink *sink)
{
    struct version stretches[2], found = *version;
    TRY(contents_locate(contents, version, stretches));
    if (!stretches[1].pack)
        return read_stretch(contents, sink, &found)
                   ?: version_same_content(&found, version) ? 0
                                                            : -EBADMSG;
    AUTO_BUF struct buf delta = { 0 }, older = { 0 }, whole = { .limit = DELTA_FILE_MAX };
    TRY(load_stretch(contents, stretches[0], &delta)
            ?: load_stretch(contents, stretches[1], &older));
    struct reader steps = reader_of(delta.data, delta.len);
    reader_bytes(&steps, DELTA_HEADER);
    buf_reserve(&whole, version->size);
    TRY(delta_apply(&older, &steps, &whole));
    content_hash(buf_text(&whole), whole.len, &found);
    return version_same_content(&found, version) ? sink_write(sink, buf_text(&whole), whole.len, 0)
                                                 : -EBADMSG;
}

/* A delta is always against whole content, so that reading never follows a chain. */
int contents_capture_delta(struct contents *contents, int dir, const char *name,
                           const struct version *older, struct version *version)
{
    struct version stretches[2];
    if (!older->pack || !S_ISREG(version->mode) ||
        MIN(older->size, version->size) < DELTA_FILE_MIN ||
        MAX(older->size, version->size) > DELTA_FILE_MAX ||
        contents_locate(contents, older, stretches) < 0)
        return 0;
    const struct version *whole = &stretches[stretches[1].pack != 0];
    AUTO_BUF struct buf old = { 0 }, new = { .limit = DELTA_FILE_MAX };
    AUTO_BUF struct buf steps = { .limit = version->size / DELTA_SHARE },
                        stored = { .limit = DELTA_FILE_MAX };
    AUTO_CLOSE int fd = open_beneath(dir, name, O_RDONLY | O_NONBLOCK);
    if (!buf_reserve(&new, version->size) || fd_read_exactly(fd, new.data, version->size) < 0)
        return 0;
    buf_commit(&new, version->size);
    if (load_stretch(contents, *whole, &old) < 0 || delta_make(&old, &new, &steps) < 0)
        return 0;
    buf_put_u64(&stored, DELTA_HEADER + steps.len);
    buf_put_u64(&stored, whole->pack);
    buf_put_u64(&stored, whole->offset);
    buf_put_u64(&stored, whole->size);
    TRY(buf_add(&stored, steps.data, steps.len));
    content_hash(new.data, new.len, version);
    reserve(contents, stored.len, version);
    version->pack ^= IS_WHOLE;
    return write_at(contents->new_fd, stored.data, stored.len, version->offset) ?: 1;
}

int contents_send(const struct contents *contents, const struct version *version, int fd)
{
    return read_back(contents, version, &(struct sink){ .stream = &fd });
}

int contents_load(const struct contents *contents, const struct version *version, struct buf *out)
{
    return read_back(contents, version, &(struct sink){ .buf = out });
}

int contents_scan(const struct contents *contents, const struct version *version,
                  content_scanner *scan, void *context)
{
    return read_back(contents, version, &(struct sink){ .scan = scan, .context = context });
}

int contents_failure(int code, const char *path, struct error *err)
{
    if (code == -EBADMSG)
        return fail_at(err, code, path, "is damaged in the state folder; exclude it from an apply");
    return fail_at(err, code, path, "cannot be written");
}
