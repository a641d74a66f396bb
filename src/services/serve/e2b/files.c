/* E2B's /files, and its service filesystem.Filesystem. */
#include "services/serve/files.h"
#include "lib/base/text.h"
#include "lib/link/file_record.h"
#include "services/serve/e2b/connect.h"
#include "services/serve/encoding.h"
#include "services/serve/routes.h"

#include <sys/stat.h>

#define KEEPALIVE_SECONDS 30
#define WATCH_BUFFER_MAX (256 * KIB)

static const struct field path_fields[] = {
    { "path", FIELD_TEXT },   { "source", FIELD_TEXT },    { "destination", FIELD_TEXT },
    { "depth", FIELD_COUNT }, { "recursive", FIELD_FLAG }, { 0 },
};

static json_t *entry_info(const json_t *entry)
{
    const char *type = json_text_at(entry, "type");
    bool is_folder = text_equal(type, "folder"), is_link = text_equal(type, "link");
    int mode = (int)json_int_at(entry, "mode") & ACCESSPERMS;
    char permissions[] = "-rwxrwxrwx";
    for (int bit = 0; bit < 9; bit++)
        if (!(mode & 1 << bit))
            permissions[9 - bit] = '-';
    permissions[0] = is_folder ? 'd' : is_link ? 'L' : '-';
    return json_pack("{s:s, s:s, s:s, s:I, s:i, s:s, s:s, s:s, s:o, s:s*, s:b}", "name",
                     json_text_at(entry, "name"), "path", json_text_at(entry, "path"), "type",
                     is_folder ? "FILE_TYPE_DIRECTORY" : "FILE_TYPE_FILE", "size",
                     json_int_at(entry, "size"), "mode", mode, "permissions", permissions, "owner",
                     "user", "group", "user", "modifiedTime",
                     json_timestamp(json_int_at(entry, "modified")), "symlinkTarget",
                     json_text_at(entry, "target"), "isSymlink", is_link);
}

/* Protobuf's JSON leaves an empty string out, and an empty path is the home folder. */
static int read_path(struct exchange *exchange, const char *key, const char **path,
                     struct error *err)
{
    TRY(e2b_check_user(exchange, err));
    TRY(fields_check_known(exchange->json, path_fields, err));
    *path = json_text_or_empty(exchange->json, key);
    return 0;
}

static int reply_entry(struct exchange *exchange, const char *operation, const char *key,
                       struct error *err)
{
    const char *path;
    AUTO_JSON *entry = NULL;
    TRY(read_path(exchange, key, &path, err));
    TRY(files_entry(&exchange->served, operation, path, json_text_at(exchange->json, "destination"),
                    NULL, &entry, err));
    return reply_json(exchange, MHD_HTTP_OK, json_pack("{s:o}", "entry", entry_info(entry)), err);
}

int e2b_stat(struct exchange *exchange, struct error *err)
{
    return reply_entry(exchange, "stat", "path", err);
}

int e2b_make_folder(struct exchange *exchange, struct error *err)
{
    return reply_entry(exchange, "mkdir", "path", err);
}

int e2b_move(struct exchange *exchange, struct error *err)
{
    return reply_entry(exchange, "move", "source", err);
}

int e2b_remove(struct exchange *exchange, struct error *err)
{
    const char *path;
    AUTO_JSON *none = NULL;
    TRY(read_path(exchange, "path", &path, err));
    if (!path[0])
        return fail(err, -EINVAL, "'path' is missing");
    TRY(files_call(&exchange->served, "remove", path, NULL, NULL, &none, err));
    return reply_json(exchange, MHD_HTTP_OK, json_object(), err);
}

int e2b_list_folder(struct exchange *exchange, struct error *err)
{
    const char *path;
    TRY(read_path(exchange, "path", &path, err));
    char depth[24];
    snprintf(depth, sizeof depth, "%lld", json_int_or(exchange->json, "depth", 1));
    AUTO_JSON *entries = NULL;
    TRY(files_call(&exchange->served, "list", path, depth, NULL, &entries, err));
    for (size_t i = 0; i < json_array_size(entries); i++)
        json_array_set_new(entries, i, entry_info(json_array_get(entries, i)));
    return reply_json(exchange, MHD_HTTP_OK, json_pack("{s:O}", "entries", entries), err);
}

int e2b_download(struct exchange *exchange, struct error *err)
{
    TRY(e2b_check_user(exchange, err));
    return read_file(exchange, err);
}

struct upload {
    const struct exchange *exchange;
    json_t *written;
    char *path; /* of the part that is being read */
    struct buf content;
    struct error *err;
    int result;
};

static int store(struct upload *upload, const char *path, struct buf *content)
{
    AUTO_JSON *entry = NULL;
    TRY(files_entry(&upload->exchange->served, "write", path, NULL, content, &entry, upload->err));
    json_t *info = json_pack("{s:s, s:s, s:s}", "name", json_text_at(entry, "name"), "path",
                             json_text_at(entry, "path"), "type", "file");
    return json_array_append_new(upload->written, info) < 0 ? fail_memory(upload->err) : 0;
}

static int finish_part(struct upload *upload)
{
    AUTO_FREE char *path = take_ptr(&upload->path);
    return path ? store(upload, path, &upload->content) : 0;
}

/* A part's first call may have no bytes, so offset 0 alone does not mean a new part. */
static int add_to_part(struct upload *upload, const char *filename, const char *bytes,
                       uint64_t offset, size_t len)
{
    const char *named = exchange_query(upload->exchange, "path"), *path = named ? named : filename;
    if (!path)
        return fail(upload->err, -EINVAL, "a file needs a name, or the query needs 'path'");
    if (offset == 0 && upload->path && (upload->content.len || !text_equal(upload->path, path)))
        TRY(finish_part(upload));
    if (!upload->path)
        upload->path = strdup(path);
    return !upload->path || buf_add(&upload->content, len ? bytes : "", len) < 0
               ? fail_memory(upload->err)
               : 0;
}

static enum MHD_Result on_part(void *context, enum MHD_ValueKind kind, const char *key,
                               const char *filename, const char *type, const char *encoding,
                               const char *bytes, uint64_t offset, size_t len)
{
    struct upload *upload = context;
    if (key && text_equal(key, "file"))
        upload->result = add_to_part(upload, filename, bytes, offset, len);
    return upload->result == 0;
}

static int store_parts(struct upload *upload)
{
    const struct exchange *exchange = upload->exchange;
    struct MHD_PostProcessor *parser =
        MHD_create_post_processor(exchange->connection, 64 * KIB, on_part, upload);
    bool is_whole = parser && MHD_post_process(parser, exchange->body.data, exchange->body.len);
    is_whole &= parser && MHD_destroy_post_processor(parser);
    TRY(upload->result);
    return is_whole && upload->path
               ? finish_part(upload)
               : fail(upload->err, -EINVAL, "the body is not a whole form with parts named 'file'");
}

static void upload_free(struct upload *upload)
{
    json_decref(upload->written);
    free(upload->path);
    buf_free(&upload->content);
}

int e2b_upload(struct exchange *exchange, struct error *err)
{
    AUTO(upload_free)
    struct upload upload = { exchange, json_array(), .content.limit = FILE_BODY_MAX, .err = err };
    const char *type = exchange_header(exchange, "Content-Type"), *path;
    TRY(e2b_check_user(exchange, err));
    if (type && text_after(type, "multipart/form-data")) {
        TRY(store_parts(&upload));
    } else {
        TRY(exchange_need(exchange, "path", &path, err));
        TRY(store(&upload, path, &exchange->body));
    }
    return reply_json(exchange, MHD_HTTP_OK, take_ptr(&upload.written), err);
}

struct watch {
    struct buf records;
    unsigned quiet_seconds;
};

static void watch_close(void *watch)
{
    buf_free(&((struct watch *)watch)->records);
}

/* Moves every whole record from RECORDS to OUT, as a frame. */
static int put_changes(struct buf *records, struct buf *out)
{
    static const char *const types[FILE_RECORD_KINDS] = {
        [FILE_RECORD_CREATED] = "EVENT_TYPE_CREATE", [FILE_RECORD_WRITTEN] = "EVENT_TYPE_WRITE",
        [FILE_RECORD_REMOVED] = "EVENT_TYPE_REMOVE", [FILE_RECORD_RENAMED] = "EVENT_TYPE_RENAME",
        [FILE_RECORD_CHMOD] = "EVENT_TYPE_CHMOD",
    };
    struct file_record record;
    size_t at = 0;
    int size;
    for (; (size = file_record_parse(buf_text(records) + at, records->len - at, &record)) > 0;
         at += (size_t)size)
        if (types[record.kind])
            connect_put(out, json_pack("{s:{s:o, s:s}}", "filesystem", "name",
                                       json_lossy(record.path), "type", types[record.kind]));
    buf_consume(records, at);
    return size;
}

static int end_watch(struct buf *out, const char *reason)
{
    struct error why;
    error_set(&why, -EBUSY, "the watch has ended: %.500s", reason);
    connect_put_end(out, &why);
    return 0;
}

static int next_changes(struct exchange *exchange, struct buf *out)
{
    struct command *command = &exchange->stream.command;
    struct watch *watch = exchange->stream.state;
    if (put_changes(&watch->records, out) < 0)
        return end_watch(out, UNREADABLE_ANSWER);
    if (out->len > 0)
        return 1;
    size_t before = watch->records.len;
    enum command_event event = command_next(command, &watch->records);
    if (event == COMMAND_QUIET && ++watch->quiet_seconds % KEEPALIVE_SECONDS == 0)
        connect_put(out, json_pack("{s:{}}", "keepalive"));
    if (event == COMMAND_QUIET || event == COMMAND_OUTPUT)
        return 1;
    return end_watch(out,
                     event == COMMAND_ERRORS ? watch->records.data + before : command->why.text);
}

int e2b_watch(struct exchange *exchange, struct error *err)
{
    const char *path;
    TRY(read_path(exchange, "path", &path, err));
    struct watch *watch = stream_state_new(exchange, sizeof *watch, watch_close);
    if (!watch)
        return fail_memory(err);
    watch->records.limit = WATCH_BUFFER_MAX;
    const char *recursive = json_true_at(exchange->json, "recursive") ? "recursive" : NULL;
    TRY(files_open(&exchange->served, "watch", path, recursive, &exchange->stream.command,
                   &watch->records, err));
    if (connect_put(&exchange->stream.ready, json_pack("{s:{}}", "start")) < 0)
        return fail_memory(err);
    return reply_stream(exchange, CONNECT_STREAM_TYPE, next_changes, err);
}
