#include "box/system/archive.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/folder.h"
#include "lib/base/text.h"

#include <limits.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <time.h>

#define CHUNK (256 * KIB)
#define PARTS_MAX 500
#define WASTE_MIN (16 * MIB)
/* Linux stamps a file with the time of the last clock tick. */
#define TICK_NS 10000000

struct writer {
    struct archived_folder *folder;
    enum archive_mode mode;
    int draft; /* opened at the first change */
    uint64_t written;
    struct buf out;
    struct saved_files now;
    struct strmap first_names; /* of the files that have several, by inode */
    char path[PATH_MAX];
};

static void saved_files_free(struct saved_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        free(files->items[i].path);
    free(files->items);
}

static void writer_free(struct writer *writer)
{
    if (writer->draft >= 0)
        unlinkat(writer->folder->archives, ARCHIVE_DRAFT, 0);
    close_fd(&writer->draft);
    buf_free(&writer->out);
    saved_files_free(&writer->now);
    strmap_free(&writer->first_names);
}

static int by_path(const void *one, const void *other)
{
    return strcmp(*(char *const *)one, *(char *const *)other);
}

static uint64_t mix(uint64_t sum, uint64_t word)
{
    sum = (sum ^ word) * 0x9e3779b97f4a7c15;
    return sum ^ sum >> 32;
}

static int flush(struct writer *writer)
{
    TRY(writer->out.failed);
    if (writer->draft < 0) {
        TRY(writer->draft =
                create_beneath(writer->folder->archives, ARCHIVE_DRAFT, O_WRONLY | O_TRUNC, 0600));
        TRY(fd_write_all(writer->draft, ARCHIVE_MAGIC, strlen(ARCHIVE_MAGIC)));
    }
    TRY(fd_write_all(writer->draft, writer->out.data, writer->out.len));
    writer->written += writer->out.len;
    buf_reset(&writer->out);
    return 0;
}

/* Gives -1 at the end. gVisor's tmpfs cannot find holes. */
static off_t next_data(int file, off_t from)
{
    off_t found = lseek(file, from, SEEK_DATA);
    return found < 0 && errno != ENXIO ? from : found;
}

/* Adds the file to SUM, and with a WRITER puts its chunks. Those of only zeros are left out. */
static int read_content(int file, struct writer *writer, uint64_t *sum)
{
    static uint64_t words[CHUNK / 8 + 1];
    for (off_t at = 0; (at = next_data(file, at)) >= 0;) {
        ssize_t len = pread(file, words, CHUNK, at);
        if (len <= 0)
            return len < 0 ? last_errno() : 0;
        memset((char *)words + len, 0, 8);
        uint64_t bits = 0;
        for (size_t i = 0; i < ((size_t)len + 7) / 8; i++) {
            bits |= words[i];
            *sum = mix(*sum + 1, words[i]);
        }
        if (writer && bits) {
            buf_put_blob(&writer->out, words, (size_t)len);
            buf_put_u64(&writer->out, (uint64_t)at);
        }
        if (writer && writer->out.len > CHUNK)
            TRY(flush(writer));
        at += len;
    }
    return 0;
}

/* An overlay's other attributes name inodes of this run. */
static void put_attributes(struct buf *out, int file)
{
    static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    ssize_t len = file < 0 ? 0 : flistxattr(file, names, sizeof names);
    for (const char *name = names; name - names < len; name += strlen(name) + 1) {
        const char *of_overlay = text_after(name, "trusted.overlay.");
        ssize_t size = fgetxattr(file, name, value, sizeof value);
        if (size < 0 || (of_overlay && !text_equal(of_overlay, "opaque")))
            continue;
        buf_put_string(out, name);
        buf_put_blob(out, value, (size_t)size);
    }
    buf_put_string(out, "");
}

/* gVisor leaves the change time as it is when an attribute is set, so they are a part of SUM. Their
 * order is not fixed, which at worst saves a file again. */
static int add_attributes(struct buf *out, int file, uint64_t *sum)
{
    size_t start = out->len;
    put_attributes(out, file);
    for (size_t i = start; i < out->len; i++)
        *sum = mix(*sum + 1, (uint8_t)out->data[i]);
    return out->failed;
}

/* One file of the walk. */
struct entry {
    int parent;
    const char *name;
    struct stat status;
    int fd;                 /* for a folder or a regular file, once it is needed */
    struct strlist names;   /* in a folder */
    const char *first_name; /* if this is a further name of a file */
};

static void entry_free(struct entry *entry)
{
    close_fd(&entry->fd);
    strlist_free(&entry->names);
}

static int open_entry(struct entry *entry)
{
    if (entry->fd < 0)
        entry->fd = open_beneath(entry->parent, entry->name, O_RDONLY | O_NONBLOCK | O_NOATIME);
    return entry->fd;
}

/* A later write in the same tick would leave the change time as it is. */
static void await_next_tick(const struct stat *status)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    double age = difftime(now.tv_sec, status->st_ctim.tv_sec) * 1e9 +
                 (double)(now.tv_nsec - status->st_ctim.tv_nsec);
    if (age >= 0 && age < TICK_NS)
        nanosleep(&(struct timespec){ .tv_nsec = TICK_NS }, NULL);
}

static int put_entry(struct writer *writer, struct entry *entry, uint64_t *sum)
{
    const struct stat *status = &entry->status;
    struct buf *out = &writer->out;
    bool has_content = S_ISREG(status->st_mode) && !entry->first_name;
    char target[PATH_MAX] = { 0 };
    if (S_ISLNK(status->st_mode) &&
        readlinkat(entry->parent, entry->name, target, sizeof target - 1) < 0)
        return errno == EINVAL ? -ENOENT : last_errno();
    TRY(has_content ? open_entry(entry) : 0);
    const uint64_t numbers[] = {
        status->st_mode,
        status->st_uid,
        status->st_gid,
        status->st_rdev,
        (uint64_t)status->st_size,
        (uint64_t)status->st_mtim.tv_sec,
        (uint64_t)status->st_mtim.tv_nsec,
    };
    buf_put_string(out, writer->path);
    for (size_t i = 0; i < COUNT(numbers); i++)
        buf_put_u64(out, numbers[i]);
    buf_put_string(out, entry->first_name);
    buf_put_string(out, target);
    buf_put_strlist(out, &entry->names);
    *sum = 0;
    TRY(has_content ? read_content(entry->fd, writer, sum) : 0);
    buf_put_blob(out, "", 0);
    TRY(add_attributes(out, entry->fd, sum));
    return out->len > CHUNK ? flush(writer) : 0;
}

/* gVisor leaves the change time as it is when a file gains or loses a name. */
static uint64_t stamp_of(const struct entry *entry)
{
    const struct stat *status = &entry->status;
    uint64_t stamp = mix(mix(mix(0, status->st_ino), status->st_nlink), (uint64_t)status->st_size);
    for (const char *at = entry->first_name ?: ""; *at; at++)
        stamp = mix(stamp, (uint64_t)*at);
    return mix(mix(stamp, (uint64_t)status->st_ctim.tv_sec), (uint64_t)status->st_ctim.tv_nsec);
}

/* Gives 1 if the entry must be saved. Otherwise FILE gets its sum. */
static int has_changed(struct writer *writer, struct entry *entry, struct saved_file *file)
{
    const struct saved_files *saved = &writer->folder->saved;
    const char *path = writer->path;
    const struct saved_file *before =
        saved->count ? bsearch(&path, saved->items, saved->count, sizeof *before, by_path) : NULL;
    bool only_notes = writer->mode == ARCHIVE_NOTHING;
    if (writer->mode == ARCHIVE_ALL ||
        (!only_notes && (!before || before->stamp != stamp_of(entry))))
        return 1;
    file->sum = before ? before->sum : 0;
    mode_t mode = entry->status.st_mode;
    if (writer->mode == ARCHIVE_CHANGED || (!S_ISREG(mode) && !S_ISDIR(mode)))
        return 0;
    AUTO_BUF struct buf attributes = { 0 };
    TRY(open_entry(entry));
    file->sum = 0;
    TRY(S_ISREG(mode) ? read_content(entry->fd, NULL, &file->sum) : 0);
    TRY(add_attributes(&attributes, entry->fd, &file->sum));
    return !only_notes && file->sum != before->sum;
}

static int note_saved(struct writer *writer, const struct entry *entry, uint64_t sum)
{
    struct saved_file *kept = ARRAY_APPEND(writer->now.items, writer->now.count);
    if (!kept)
        return -ENOMEM;
    *kept = (struct saved_file){ strdup(writer->path), stamp_of(entry), sum };
    writer->now.size += entry->first_name ? 0 : (uint64_t)entry->status.st_blocks * 512 + 128;
    return kept->path ? 0 : -ENOMEM;
}

static int save_entry(struct writer *writer, struct entry *entry)
{
    struct saved_file file = { 0 };
    char inode[24];
    snprintf(inode, sizeof inode, "%ju", (uintmax_t)entry->status.st_ino);
    bool has_several_names = !S_ISDIR(entry->status.st_mode) && entry->status.st_nlink > 1;
    entry->first_name = has_several_names ? strmap_get(&writer->first_names, inode) : NULL;
    int changed = has_changed(writer, entry, &file);
    TRY(changed);
    if (changed && writer->folder->on_change)
        writer->folder->on_change(writer->path, &entry->status);
    if (changed)
        await_next_tick(&entry->status);
    if (S_ISDIR(entry->status.st_mode)) {
        TRY(open_entry(entry));
        TRY(folder_list(entry->fd, &entry->names));
        strlist_sort(&entry->names);
    }
    TRY(changed ? put_entry(writer, entry, &file.sum) : 0);
    /* Only now, since a name that vanished meanwhile has no record to link to. */
    if (has_several_names && !entry->first_name)
        TRY(strmap_set(&writer->first_names, inode, writer->path));
    return note_saved(writer, entry, file.sum);
}

/* The writer's path is that of NAME. What vanishes meanwhile is left to the next archive. */
static int save_tree(struct writer *writer, int parent, const char *name)
{
    AUTO(entry_free) struct entry entry = { parent, name, .fd = -1 };
    int result = fstatat(parent, name, &entry.status, AT_SYMLINK_NOFOLLOW) < 0
                     ? last_errno()
                     : save_entry(writer, &entry);
    if (result < 0)
        return result == -ENOENT || result == -ELOOP || result == -ENOTDIR ? 0 : result;
    size_t len = strlen(writer->path);
    for (size_t i = 0; i < entry.names.count; i++) {
        writer->path[len] = '/';
        TRY(text_copy(writer->path + len + 1, PATH_MAX - len - 2, entry.names.items[i]));
        TRY(save_tree(writer, entry.fd, entry.names.items[i]));
    }
    return 0;
}

/* The rename is the commit. */
static int commit(struct writer *writer)
{
    struct archived_folder *folder = writer->folder;
    bool is_whole = writer->mode == ARCHIVE_ALL || folder->first == 0;
    char name[32];
    snprintf(name, sizeof name, is_whole ? ARCHIVE_WHOLE : ARCHIVE_PART, folder->last + 1);
    buf_put_string(&writer->out, "");
    TRY(flush(writer));
    if (fsync(writer->draft) < 0 ||
        renameat(folder->archives, ARCHIVE_DRAFT, folder->archives, name) < 0)
        return last_errno();
    folder->last++;
    folder->first = is_whole ? folder->last : folder->first;
    folder->archived = (is_whole ? 0 : folder->archived) + writer->written;
    if (is_whole)
        archive_tidy(folder);
    return 0;
}

static bool is_wasteful(const struct archived_folder *folder)
{
    return folder->last - folder->first > PARTS_MAX ||
           folder->archived > 2 * folder->saved.size + WASTE_MIN;
}

int archive_save(struct archived_folder *folder, enum archive_mode mode, struct error *err)
{
    bool is_first = folder->first == 0 && mode != ARCHIVE_NOTHING;
    AUTO(writer_free)
    struct writer writer = {
        folder, is_first ? ARCHIVE_ALL : mode, -1, .out.limit = 256 * MIB, .path = ".",
    };
    int result = save_tree(&writer, folder->folder, ".");
    if (result < 0)
        return fail(err, result, "cannot save %.500s: %m", writer.path + 1);
    if ((writer.out.len > 0 || writer.draft >= 0) && (result = commit(&writer)) < 0)
        return fail(err, result, "cannot save the system: %m");
    if (writer.now.count > 0)
        qsort(writer.now.items, writer.now.count, sizeof *writer.now.items, by_path);
    SWAP(folder->saved, writer.now);
    bool may_rewrite = mode == ARCHIVE_CHANGED || mode == ARCHIVE_COMPARED;
    return may_rewrite && is_wasteful(folder) ? archive_save(folder, ARCHIVE_ALL, err) : 0;
}

void archive_tidy(const struct archived_folder *folder)
{
    AUTO_STRLIST struct strlist names = { 0 };
    folder_list(folder->archives, &names);
    for (size_t i = 0; i < names.count; i++) {
        unsigned long number = strtoul(names.items[i], NULL, 10);
        if (number == 0 || number < folder->first || number > folder->last)
            unlinkat(folder->archives, names.items[i], 0);
    }
}
