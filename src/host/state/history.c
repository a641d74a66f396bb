#include "host/state/history.h"

#include "host/state/syncs.h"
#include "lib/base/text.h"
#include "lib/changeset/stored.h"

#include <stdio.h>

#define ORIGIN_FORMAT 3
#define RECORD_FORMAT 4

struct short_name numbered(const char *word, size_t number)
{
    struct short_name name;
    snprintf(name.text, sizeof name.text, "%s%zu", word, number);
    return name;
}

size_t numbered_count(int box_dir, const char *prefix)
{
    size_t count = 0;
    while (faccessat(box_dir, numbered(prefix, count + 1).text, F_OK, 0) == 0)
        count++;
    return count;
}

struct short_name layer_name(size_t number)
{
    return numbered(LAYER_PREFIX, number);
}

struct short_name record_name(size_t number)
{
    return numbered(APPLY_RECORD_PREFIX, number);
}

static void read_text(struct reader *fields, char *field, size_t size)
{
    text_copy(field, size, reader_string(fields, size - 1));
}

bool origin_is_complete(const struct box *box)
{
    return faccessat(box->fd, COPY_FOLDER, F_OK, 0) == 0 &&
           (!box->has_snapshot || faccessat(box->fd, ORIGIN_FILE, F_OK, 0) == 0);
}

void origin_free(struct origin *origin)
{
    strlist_free(&origin->layers);
    strlist_free(&origin->followed);
    strlist_free(&origin->tips);
    for (size_t i = 0; i < origin->repository_count; i++) {
        free(origin->repositories[i].path);
        strlist_free(&origin->repositories[i].refs);
        free(origin->repositories[i].branch);
    }
    free(origin->repositories);
    changes_free(&origin->withheld);
    changes_free(&origin->absent);
    changes_free(&origin->gitlinks);
    strlist_free(&origin->filters);
    *origin = (struct origin){ 0 };
}

int origin_add_repository(struct origin *origin, const char *path, uint32_t lent, const char *head)
{
    AUTO_FREE char *own = strdup(path);
    struct origin_repository *added =
        own ? ARRAY_APPEND(origin->repositories, origin->repository_count) : NULL;
    if (!added)
        return -ENOMEM;
    *added = (struct origin_repository){ take_ptr(&own), lent };
    return text_copy(added->head, sizeof added->head, head);
}

const struct origin_repository *origin_repository_at(const struct origin *origin, const char *path)
{
    for (size_t i = 0; i < origin->repository_count; i++)
        if (text_equal(origin->repositories[i].path, path))
            return &origin->repositories[i];
    return NULL;
}

static void put_format_2(struct buf *bytes, const struct origin *origin)
{
    buf_put_u64(bytes, origin->project.inode);
    buf_put_u64(bytes, origin->project.birth);
    buf_put_u64(bytes, origin->git_folder.inode);
    buf_put_u64(bytes, origin->git_folder.birth);
    buf_put_u32(bytes, (uint32_t)origin->repository_count);
    for (size_t i = 0; i < origin->repository_count; i++) {
        buf_put_string(bytes, origin->repositories[i].path);
        buf_put_u32(bytes, origin->repositories[i].lent);
        buf_put_string(bytes, origin->repositories[i].head);
    }
    buf_put_u8(bytes, origin->knows_index);
    buf_put_changes(bytes, &origin->withheld);
    buf_put_changes(bytes, &origin->absent);
    buf_put_changes(bytes, &origin->gitlinks);
    buf_put_strlist(bytes, &origin->filters);
}

static void read_format_2(struct reader *fields, struct origin *origin)
{
    origin->project.inode = reader_u64(fields);
    origin->project.birth = reader_u64(fields);
    origin->git_folder.inode = reader_u64(fields);
    origin->git_folder.birth = reader_u64(fields);
    for (uint32_t left = reader_u32(fields); left > 0 && !fields->failed; left--) {
        const char *path = reader_string(fields, CHANGE_PATH_MAX);
        uint32_t lent = reader_u32(fields);
        if ((path[0] && !path_is_plain(path)) ||
            origin_add_repository(origin, path, lent, reader_string(fields, OBJECT_ID_MAX)) < 0)
            fields->failed = true;
    }
    origin->knows_index = reader_u8(fields);
    reader_changes(fields, &origin->withheld);
    reader_changes(fields, &origin->absent);
    reader_changes(fields, &origin->gitlinks);
    reader_strlist(fields, &origin->filters);
}

static void put_format_3(struct buf *bytes, const struct origin *origin)
{
    buf_put_u32(bytes, origin->sync);
    for (size_t i = 0; i < origin->repository_count; i++) {
        buf_put_strlist(bytes, &origin->repositories[i].refs);
        buf_put_u8(bytes, origin->repositories[i].branch != NULL);
        buf_put_string(bytes, origin->repositories[i].branch);
    }
}

static void read_format_3(struct reader *fields, struct origin *origin)
{
    origin->sync = reader_u32(fields);
    for (size_t i = 0; i < origin->repository_count; i++) {
        reader_strlist(fields, &origin->repositories[i].refs);
        bool knows_branch = reader_u8(fields);
        const char *branch = reader_string(fields, SIZE_MAX);
        fields->failed |= knows_branch && !(origin->repositories[i].branch = strdup(branch));
    }
}

static int origin_write(int box_dir, const char *name, const struct origin *origin,
                        enum durability how, struct error *err)
{
    AUTO_BUF struct buf bytes = stored_begin(ORIGIN_FORMAT);
    buf_put_strlist(&bytes, &origin->layers);
    buf_put_strlist(&bytes, &origin->followed);
    buf_put_u32(&bytes, origin->lent_count);
    buf_put_u8(&bytes, origin->is_repository);
    buf_put_u8(&bytes, origin->uses_sha256);
    buf_put_string(&bytes, origin->head);
    buf_put_strlist(&bytes, &origin->tips);
    put_format_2(&bytes, origin);
    put_format_3(&bytes, origin);
    return stored_write(box_dir, name, &bytes, how, err);
}

int origin_save(int box_dir, const struct origin *origin, struct error *err)
{
    return origin_write(box_dir, ORIGIN_FILE, origin, SURVIVES_KILL, err);
}

static int origin_read(int box_dir, const char *name, struct origin *origin, struct error *err)
{
    AUTO_BUF struct buf bytes = { 0 };
    struct reader fields;
    int result = stored_read(box_dir, name, ORIGIN_FORMAT, &bytes, &fields, err);
    TRY(result);
    reader_strlist(&fields, &origin->layers);
    reader_strlist(&fields, &origin->followed);
    origin->lent_count = reader_u32(&fields);
    origin->is_repository = reader_u8(&fields);
    origin->uses_sha256 = reader_u8(&fields);
    read_text(&fields, origin->head, sizeof origin->head);
    reader_strlist(&fields, &origin->tips);
    if (result > 1)
        read_format_2(&fields, origin);
    else if (origin->is_repository && origin_add_repository(origin, "", 0, origin->head) < 0)
        return fail_memory(err);
    if (result > 2)
        read_format_3(&fields, origin);
    return stored_finish(&fields, name, err);
}

int origin_load(int box_dir, struct origin *origin, struct error *err)
{
    int result = origin_read(box_dir, ORIGIN_FILE, origin, err);
    return result == -ENOENT ? 0 : result;
}

int origin_prepare(int box_dir, const struct origin *origin, struct error *err)
{
    if (linkat(box_dir, ORIGIN_FILE, box_dir, numbered(SYNC_ORIGIN_PREFIX, 0).text, 0) < 0 &&
        errno != EEXIST)
        return fail(err, -errno, "cannot keep the box's first origin: %m");
    return origin_write(box_dir, numbered(SYNC_ORIGIN_PREFIX, origin->sync).text, origin,
                        SURVIVES_POWER_LOSS, err);
}

int origin_list_heads(int box_dir, struct strlist *heads, struct error *err)
{
    size_t last = numbered_count(box_dir, SYNC_ORIGIN_PREFIX);
    for (size_t sync = 0; last > 0 && sync <= last; sync++) {
        AUTO(origin_free) struct origin origin = { 0 };
        TRY(origin_read(box_dir, numbered(SYNC_ORIGIN_PREFIX, sync).text, &origin, err));
        if (origin.head[0] && strlist_add(heads, origin.head) < 0)
            return fail_memory(err);
    }
    return 0;
}

/* Where the project is, and which of its paths the host follows, does not go back with a rewind. */
int origin_switch(int box_dir, uint32_t sync, struct error *err)
{
    AUTO(origin_free) struct origin old = { 0 }, new = { 0 };
    TRY(origin_load(box_dir, &old, err));
    if (old.sync == sync)
        return 0;
    TRY(origin_read(box_dir, numbered(SYNC_ORIGIN_PREFIX, sync).text, &new, err));
    new.project = old.project;
    new.git_folder = old.git_folder.inode ? old.git_folder : new.git_folder;
    new.lent_count = old.lent_count > new.lent_count ? old.lent_count : new.lent_count;
    for (size_t i = 0; i < old.followed.count; i++)
        if (!strlist_has(&new.followed, old.followed.items[i]) &&
            strlist_add(&new.followed, old.followed.items[i]) < 0)
            return fail_memory(err);
    return origin_write(box_dir, ORIGIN_FILE, &new, SURVIVES_POWER_LOSS, err);
}

bool box_has_pending_edits(const struct box *box)
{
    return faccessat(box->fd, PENDING_FILE, F_OK, 0) == 0;
}

int box_refuse_pending_edits(const struct box *box, struct error *err)
{
    if (!box_has_pending_edits(box))
        return 0;
    return fail(err, -EINPROGRESS,
                "a sync or rewind of box %s is not finished; `cordon diff %s` settles it",
                box->name, box->name);
}

int origin_load_complete(const struct box *box, struct origin *origin, struct error *err)
{
    if (!origin_is_complete(box))
        return fail(err, -EBADMSG,
                    "box %s has no whole copy of the workspace; `cordon rm %s` removes it",
                    box->name, box->name);
    return box_refuse_pending_edits(box, err) ?: origin_load(box->fd, origin, err);
}

static int list_save(int box_dir, const char *name, const struct changes *list, struct error *err)
{
    AUTO_BUF struct buf bytes = stored_begin(1);
    buf_put_changes(&bytes, list);
    return stored_write(box_dir, name, &bytes, SURVIVES_KILL, err);
}

static int list_load(int box_dir, const char *name, struct changes *list, struct error *err)
{
    AUTO_BUF struct buf bytes = { 0 };
    struct reader fields;
    int result = stored_read(box_dir, name, 1, &bytes, &fields, err);
    if (result < 0)
        return result == -ENOENT ? 0 : result;
    reader_changes(&fields, list);
    return stored_finish(&fields, name, err);
}

int base_save(int box_dir, const struct changes *base, struct error *err)
{
    return list_save(box_dir, BASE_FILE, base, err);
}

int base_load(int box_dir, struct changes *base, struct error *err)
{
    return list_load(box_dir, BASE_FILE, base, err);
}

/* Most boxes have had no sync, and that is quicker to see than the origin is to read. */
static int sync_in_force(int box_dir, struct error *err)
{
    AUTO(origin_free) struct origin origin = { 0 };
    if (faccessat(box_dir, numbered(SYNC_RECORD_PREFIX, 1).text, F_OK, 0) < 0)
        return 0;
    return origin_load(box_dir, &origin, err) ?: (int)(origin.sync & INT32_MAX);
}

int base_load_synced(int box_dir, struct changes *base, struct error *err)
{
    AUTO(syncs_free) struct syncs syncs = { box_dir };
    AUTO_CHANGES struct changes synced = { 0 };
    int sync = sync_in_force(box_dir, err);
    TRY(sync < 0 ? sync : base_load(box_dir, base, err));
    TRY(syncs_sum(&syncs, (uint32_t)sync, &synced, err));
    return changes_overlay(base, &synced) < 0 ? fail_memory(err) : 0;
}

int restored_load(int box_dir, struct changes *restored, struct error *err)
{
    return list_load(box_dir, RESTORED_FILE, restored, err);
}

int restored_add(int box_dir, struct changes *more, struct error *err)
{
    AUTO_CHANGES struct changes restored = { 0 };
    TRY(restored_load(box_dir, &restored, err));
    if (changes_overlay(&restored, more) < 0)
        return fail_memory(err);
    return list_save(box_dir, RESTORED_FILE, &restored, err);
}

size_t record_count(int box_dir)
{
    return numbered_count(box_dir, APPLY_RECORD_PREFIX);
}

void record_free(struct apply_record *record)
{
    changes_free(&record->taken);
    changes_free(&record->steps);
    changes_free(&record->attributes);
    free(take_ptr(&record->branch));
}

int record_save(int box_dir, size_t number, const struct apply_record *record, struct error *err)
{
    AUTO_BUF struct buf bytes = stored_begin(RECORD_FORMAT);
    buf_put_u64(&bytes, record->pack);
    buf_put_string(&bytes, record->digest);
    buf_put_changes(&bytes, &record->taken);
    buf_put_changes(&bytes, &record->steps);
    buf_put_string(&bytes, record->head);
    buf_put_string(&bytes, record->branch);
    buf_put_string(&bytes, record->tip);
    buf_put_changes(&bytes, &record->attributes);
    buf_put_u32(&bytes, record->sync);
    buf_put_string(&bytes, record->previous);
    buf_put_string(&bytes, record->commits);
    buf_put_string(&bytes, record->pushed);
    buf_put_string(&bytes, record->request);
    return stored_write(box_dir, record_name(number).text, &bytes, SURVIVES_POWER_LOSS, err);
}

int record_load(int box_dir, size_t number, struct apply_record *record, struct error *err)
{
    AUTO_BUF struct buf bytes = { 0 };
    struct reader fields;
    int format =
        stored_read(box_dir, record_name(number).text, RECORD_FORMAT, &bytes, &fields, err);
    TRY(format);
    record->pack = reader_u64(&fields);
    read_text(&fields, record->digest, sizeof record->digest);
    reader_changes(&fields, &record->taken);
    reader_changes(&fields, &record->steps);
    read_text(&fields, record->head, sizeof record->head);
    record->branch = strdup(reader_string(&fields, SIZE_MAX));
    read_text(&fields, record->tip, sizeof record->tip);
    if (format > 1)
        reader_changes(&fields, &record->attributes);
    if (format > 2)
        record->sync = reader_u32(&fields);
    text_copy(record->commits, sizeof record->commits, record->head);
    if (format > 3) {
        read_text(&fields, record->previous, sizeof record->previous);
        read_text(&fields, record->commits, sizeof record->commits);
        read_text(&fields, record->pushed, sizeof record->pushed);
        read_text(&fields, record->request, sizeof record->request);
    }
    return record->branch ? stored_finish(&fields, record_name(number).text, err)
                          : fail_memory(err);
}

void history_free(struct history *history)
{
    changes_free(&history->applied);
    changes_free(&history->branched);
    strlist_free(&history->heads);
}

int history_load(int box_dir, struct history *history, struct error *err)
{
    AUTO(syncs_free) struct syncs syncs = { box_dir };
    int sync = sync_in_force(box_dir, err);
    TRY(sync);
    for (size_t number = 1, count = record_count(box_dir); number <= count; number++) {
        AUTO(record_free) struct apply_record record = { 0 };
        TRY(record_load(box_dir, number, &record, err));
        struct changes *sum = record.branch[0] ? &history->branched : &history->applied;
        if (!record.branch[0])
            TRY(syncs_drop_changed(&syncs, record.sync, (uint32_t)sync, &record.taken, err));
        if (changes_overlay(sum, &record.taken) < 0 ||
            (record.head[0] && strlist_add(&history->heads, record.head) < 0))
            return fail_memory(err);
    }
    return 0;
}
