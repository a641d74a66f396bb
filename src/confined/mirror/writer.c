#include "confined/mirror/writer.h"

#include "lib/base/error.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"

#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>

static int current(const struct writer *writer)
{
    return writer->folders[writer->depth - 1];
}

static void drop_content(struct writer *writer)
{
    if (writer->content >= 0 && writer->content_is_named)
        unlinkat(current(writer), writer->arriving, 0);
    close_fd(&writer->content);
}

void writer_close(struct writer *writer)
{
    drop_content(writer);
    while (writer->depth > 0)
        close_fd(&writer->folders[--writer->depth]);
}

static int push(struct writer *writer, int folder)
{
    TRY(folder);
    writer->folders[writer->depth++] = folder;
    return 0;
}

static int on_root(struct writer *writer, const struct mirror_record *record)
{
    writer_close(writer);
    return push(writer, writer->open_root(record->number));
}

static int on_enter(struct writer *writer, const struct mirror_record *record)
{
    int parent = current(writer);
    struct stat status;
    if (writer->depth == COUNT(writer->folders))
        return -EBADMSG;
    if (fstatat(parent, record->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        !S_ISDIR(status.st_mode))
        TRY(tree_remove(parent, record->name));
    TRY(push(writer, make_folders_beneath(parent, record->name, 0700)));
    /* An overlay would copy the folder up even for a mode that it already has. */
    if (fstat(current(writer), &status) == 0 && (status.st_mode & ACCESSPERMS) == record->mode)
        return 0;
    return fchmod(current(writer), record->mode) < 0 ? last_errno() : 0;
}

static int on_leave(struct writer *writer, const struct mirror_record *record)
{
    close_fd(&writer->folders[--writer->depth]);
    return 0;
}

/* The file has no name yet if the file system allows that, so that a kill leaves nothing behind. */
static int on_file(struct writer *writer, const struct mirror_record *record)
{
    int folder = current(writer);
    writer->content = openat(folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    writer->content_is_named = writer->content < 0;
    if (writer->content_is_named)
        writer->content = create_beneath(folder, writer->arriving, O_WRONLY | O_EXCL, 0600);
    TRY(writer->content);
    return ftruncate(writer->content, (off_t)record->number) < 0 ? last_errno() : 0;
}

static int on_data(struct writer *writer, const struct mirror_record *record)
{
    if (lseek(writer->content, (off_t)record->number, SEEK_SET) < 0)
        return last_errno();
    return fd_write_all(writer->content, record->data, record->len);
}

static int put_in_place(const struct writer *writer, const char *name)
{
    int folder = current(writer);
    if (renameat(folder, writer->arriving, folder, name) == 0)
        return 0;
    TRY(errno == EISDIR ? tree_remove(folder, name) : last_errno());
    return renameat(folder, writer->arriving, folder, name) < 0 ? last_errno() : 0;
}

static int on_keep(struct writer *writer, const struct mirror_record *record)
{
    const struct timespec time = { (time_t)(record->number / NANOSECONDS_PER_SECOND),
                                   (long)(record->number % NANOSECONDS_PER_SECOND) };
    if (!writer->content_is_named) {
        if (linkat(AT_FDCWD, fd_path(writer->content).text, current(writer), writer->arriving,
                   AT_SYMLINK_FOLLOW) < 0)
            return last_errno();
        writer->content_is_named = true;
    }
    if (fchmod(writer->content, record->mode) < 0 ||
        futimens(writer->content, (struct timespec[]){ time, time }) < 0)
        return last_errno();
    TRY(put_in_place(writer, record->name));
    close_fd(&writer->content);
    return 0;
}

static int on_link(struct writer *writer, const struct mirror_record *record)
{
    if (symlinkat(record->data, current(writer), writer->arriving) < 0)
        return last_errno();
    return put_in_place(writer, record->name);
}

static int on_remove(struct writer *writer, const struct mirror_record *record)
{
    return tree_remove(current(writer), record->name);
}

static int on_done(struct writer *writer, const struct mirror_record *record)
{
    writer_close(writer);
    return 0;
}

static const struct {
    int (*apply)(struct writer *writer, const struct mirror_record *record);
    size_t least_depth;
    bool within_file;
} steps[MIRROR_KINDS] = {
    [MIRROR_ROOT] = { on_root, 0 },       [MIRROR_ENTER] = { on_enter, 1 },
    [MIRROR_LEAVE] = { on_leave, 2 },     [MIRROR_FILE] = { on_file, 1 },
    [MIRROR_DATA] = { on_data, 1, true }, [MIRROR_KEEP] = { on_keep, 1, true },
    [MIRROR_LINK] = { on_link, 1 },       [MIRROR_REMOVE] = { on_remove, 1 },
    [MIRROR_DONE] = { on_done, 0 },
};

int writer_apply(struct writer *writer, const struct mirror_record *record)
{
    if (writer->depth < steps[record->kind].least_depth ||
        (writer->content >= 0) != steps[record->kind].within_file)
        return -EBADMSG;
    return steps[record->kind].apply(writer, record);
}

static int read_record(int in, struct mirror_record *record)
{
    static uint8_t bytes[MIRROR_RECORD_MAX];
    TRY(fd_read_exactly(in, bytes, sizeof(uint32_t)));
    struct reader header = reader_of(bytes, sizeof(uint32_t));
    uint32_t len = reader_u32(&header);
    TRY(len > sizeof bytes ? -EBADMSG : fd_read_exactly(in, bytes, len));
    return mirror_record_parse(bytes, len, record);
}

int writer_apply_checked(int in, int (*open_root)(uint64_t number), record_check *check,
                         void *context)
{
    AUTO(writer_close) struct writer writer = { open_root, .content = -1 };
    uint64_t unique;
    TRY(getrandom(&unique, sizeof unique, 0) < 0 ? last_errno() : 0);
    snprintf(writer.arriving, sizeof writer.arriving, ".cordon-arriving-%jx", (uintmax_t)unique);
    for (struct mirror_record record = { 0 }; record.kind != MIRROR_DONE;)
        TRY(read_record(in, &record) ?: (check ? check(context, &record) : 0) ?: writer_apply(&writer, &record));
    return 0;
}

int writer_apply_round(int in, int (*open_root)(uint64_t number))
{
    return writer_apply_checked(in, open_root, NULL, NULL);
}
