#include "confined/mirror/receive.h"

#include "confined/mirror/writer.h"
#include "lib/base/units.h"

#include <string.h>
#include <sys/stat.h>

#define BLOCK_SIZE (4 * KIB)

static int admit_data(struct intake *intake, const struct mirror_record *record)
{
    if (record->len == 0 || record->number < intake->written ||
        record->number + record->len > intake->file_size)
        return -EBADMSG;
    intake->written = record->number + record->len;
    return 0;
}

static int admit_entry(struct intake *intake, struct mirror_record *record)
{
    if (record->kind == MIRROR_FILE) {
        if (record->number > TREE_SIZE_MAX - intake->size)
            return -EFBIG;
        intake->size += intake->file_size = record->number;
        intake->written = 0;
    }
    if (record->kind == MIRROR_ENTER)
        record->mode |= S_IRWXU;
    intake->special += record->kind == MIRROR_REMOVE;
    return ++intake->entries > COPY_ENTRIES_MAX ? -E2BIG : 0;
}

int intake_admit(struct intake *intake, struct mirror_record *record)
{
    if (record->kind == MIRROR_KEEP)
        record->mode |= S_IRUSR;
    /* Each of these follows a record that was counted. */
    if (record->kind == MIRROR_KEEP || record->kind == MIRROR_LEAVE || record->kind == MIRROR_DONE)
        return 0;
    TRY(record->kind == MIRROR_DATA ? admit_data(intake, record) : admit_entry(intake, record));
    /* Even one byte can take a block. */
    uint64_t cost = record->len + BLOCK_SIZE;
    if (cost > intake->room)
        return -ENOSPC;
    intake->room -= cost;
    return 0;
}

static int admit(void *intake, struct mirror_record *record)
{
    return intake_admit(intake, record);
}

int receive_tree(int in, int (*open_root)(uint64_t number), struct intake *intake,
                 struct error *err)
{
    int result = writer_apply_checked(in, open_root, admit, intake);
    if (result == -EFBIG)
        return fail(err, result, "it is larger than the limit of %s",
                    format_size(TREE_SIZE_MAX).text);
    if (result == -E2BIG)
        return fail(err, result, "it has more than the limit of %d files", COPY_ENTRIES_MAX);
    if (result == -EAGAIN)
        return fail(err, result, "the box has stopped sending it");
    return result < 0 ? fail(err, result, "%s", result == -EPIPE ? "" : strerror(-result)) : 0;
}
