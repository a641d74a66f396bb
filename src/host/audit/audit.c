#include "host/audit/audit.h"

#include "lib/base/fd.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#define RECORD_MAX (8 * MIB)
#define SIZE_UNKNOWN UINT64_MAX

struct audit {
    struct chain chain;
    int log;
    int head;
    char *path;
};

struct audit_time audit_time_now(void)
{
    struct timespec now;
    struct tm parts;
    struct audit_time time = { 0 };
    clock_gettime(CLOCK_REALTIME, &now);
    size_t len = gmtime_r(&now.tv_sec, &parts) ? strftime(time.text, 24, "%FT%T", &parts) : 0;
    snprintf(time.text + len, sizeof time.text - len, ".%03dZ", (int)(now.tv_nsec / 1000000));
    return time;
}

/* Accepts the records beyond the end that the head file gives. They come from a writer that was
 * killed before it updated the head. A partial record is dropped: its event never took place. */
static int recover_tail(struct audit *audit, uint64_t *size)
{
    AUTO(chain_lines_close) FILE *lines = chain_lines(audit->log, audit->chain.end.size);
    if (!lines)
        return last_errno();
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    ssize_t len;
    while ((len = getline(&line, &capacity, lines)) > 0)
        if (!chain_advance(&audit->chain, line, (size_t)len))
            break;
    if (len <= 0 || !chain_is_torn(&audit->chain, line, (size_t)len))
        return ferror(lines) ? -EIO : 0;
    *size = audit->chain.end.size;
    return ftruncate(audit->log, (off_t)*size) < 0 ? last_errno() : 0;
}

/* A damaged log is never repaired, which would hide the damage, and never refused, which would lock
 * the user out of the box's work. New records follow the damage, and the log never verifies
 * again. */
static int skip_damage(struct audit *audit, uint64_t size)
{
    char last = '\n';
    if (size > 0 && pread(audit->log, &last, 1, (off_t)size - 1) < 0)
        return last_errno();
    if (last != '\n')
        TRY(fd_write_all(audit->log, "\n", 1));
    audit->chain.end.size = size + (last != '\n');
    text_copy(audit->chain.end.mac, sizeof audit->chain.end.mac, "damaged");
    return 0;
}

/* Finds the end of a log that was just opened, or that another process has extended. */
static int find_end(struct audit *audit, uint64_t size)
{
    struct chain_end head;
    int result = chain_read_head(&audit->chain, audit->head, &head);
    if (result < 0 && result != -EBADMSG)
        return result;
    audit->chain.end = result == 0 ? head : (struct chain_end){ 0 };
    if (result < 0 && ftruncate(audit->head, 0) < 0)
        return last_errno();
    if (result < 0)
        return size == 0 ? chain_write_head(&audit->chain, audit->head) : skip_damage(audit, size);
    if (size > head.size)
        TRY(recover_tail(audit, &size));
    return size == audit->chain.end.size ? 0 : skip_damage(audit, size);
}

static int catch_up(struct audit *audit)
{
    struct stat status;
    if (fstat(audit->log, &status) < 0)
        return last_errno();
    /* A record that is written to a removed or replaced file would be lost. */
    if (status.st_nlink == 0 || !S_ISREG(status.st_mode))
        return -ENOENT;
    if (!(status.st_mode & S_IWUSR))
        return -EACCES;
    if ((uint64_t)status.st_size == audit->chain.end.size)
        return 0;
    int result = find_end(audit, (uint64_t)status.st_size);
    if (result < 0)
        audit->chain.end.size = SIZE_UNKNOWN;
    return result;
}

static int format_record(uint64_t seq, const char *event, enum audit_source source,
                         const json_t *fields, struct buf *line)
{
    static const char *const sources[] = { [SOURCE_HOST] = "host", [SOURCE_BOX] = "box" };
    if (!json_is_object(fields))
        return -ENOMEM;
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)fields, key, value)
        if (audit_key_is_reserved(key))
            return -EINVAL;
    buf_printf(line, "{\"seq\":%" PRIu64 ",\"time\":\"%s\",\"event\":\"%s\",\"source\":\"%s\"", seq,
               audit_time_now().text, event, sources[source]);
    if (json_object_size(fields) == 0)
        return line->failed;
    /* Splice the fields in: their opening brace becomes a comma, and their closing brace goes. */
    size_t brace = line->len;
    TRY(json_append_to(line, fields));
    line->data[brace] = ',';
    line->data[--line->len] = '\0';
    return 0;
}

static int append(struct audit *audit, const char *event, enum audit_source source,
                  const json_t *fields)
{
    AUTO_BUF struct buf line = { .limit = RECORD_MAX };
    struct chain_end before = audit->chain.end;
    struct chain_end after;
    TRY(format_record(before.seq + 1, event, source, fields, &line));
    TRY(chain_seal(&audit->chain, &line, &after));
    int result = fd_write_all(audit->log, line.data, line.len);
    audit->chain.end = after;
    if (result == 0)
        result = chain_write_head(&audit->chain, audit->head);
    if (result < 0) {
        audit->chain.end = before;
        if (ftruncate(audit->log, (off_t)before.size) < 0)
            audit->chain.end.size = SIZE_UNKNOWN;
    }
    return result;
}

static int append_locked(struct audit *audit, bool only_if_empty, const char *event,
                         enum audit_source source, json_t *fields, struct error *err)
{
    AUTO_JSON *owned = fields;
    int result = TEMP_FAILURE_RETRY(flock(audit->log, LOCK_EX)) < 0 ? last_errno() : 0;
    if (result == 0)
        result = catch_up(audit);
    if (result == 0 && (!only_if_empty || audit->chain.end.size == 0))
        result = append(audit, event, source, owned);
    flock(audit->log, LOCK_UN);
    if (result == -ENOTSUP)
        return fail_newer(err, "the audit log %s", audit->path);
    return result < 0 ? fail(err, result, "cannot write the audit log %s: %m", audit->path) : 0;
}

int audit_record(struct audit *audit, const char *event, enum audit_source source, json_t *fields,
                 struct error *err)
{
    return append_locked(audit, false, event, source, fields, err);
}

static int open_files(const struct state *state, const char *id, struct audit *audit,
                      struct error *err)
{
    audit->path = text_format("%s/" AUDIT_FOLDER "/%s", state->path, audit_log_name(id).text);
    if (!audit->path)
        return fail_memory(err);
    AUTO_CLOSE int folder = state_folder(state, AUDIT_FOLDER, err);
    TRY(folder);
    audit->log = create_beneath(folder, audit_log_name(id).text, O_RDWR | O_APPEND, 0600);
    audit->head = audit->log < 0 ? audit->log
                                 : create_beneath(folder, audit_head_name(id).text, O_RDWR, 0600);
    if (audit->head < 0)
        return fail(err, audit->head, "cannot open the audit log %s: %m", audit->path);
    return 0;
}

int audit_open(const struct state *state, const struct box *box, struct audit **audit,
               struct error *err)
{
    AUTO(audit_close) struct audit *opened = malloc(sizeof *opened);
    if (!opened)
        return fail_memory(err);
    *opened = (struct audit){ .log = -1, .head = -1 };
    TRY(chain_begin(state, box->id, &opened->chain, err));
    opened->chain.end.size = SIZE_UNKNOWN;
    TRY(open_files(state, box->id, opened, err));
    /* The log outlives the box's folder, so its first record identifies the box. */
    json_t *identity =
        json_pack("{s:i, s:s, s:s, s:o, s:o*}", "format", AUDIT_FORMAT, "box", box->id, "name",
                  box->name, "workspace", json_lossy(box->workspace), "throwaway",
                  box->is_throwaway ? json_true() : NULL);
    TRY(append_locked(opened, true, "created", SOURCE_HOST, identity, err));
    *audit = take_ptr(&opened);
    return 0;
}

void audit_close(struct audit **audit)
{
    if (!*audit)
        return;
    chain_wipe(&(*audit)->chain);
    close_fd(&(*audit)->log);
    close_fd(&(*audit)->head);
    free((*audit)->path);
    free(take_ptr(audit));
}

struct chain_end audit_end(const struct audit *audit)
{
    return audit->chain.end;
}

uint64_t audit_own_size(const struct audit *audit)
{
    struct stat status;
    return fstat(audit->log, &status) < 0 ? 0 : (uint64_t)status.st_size;
}
