#include "services/serve/files.h"

#include "lib/base/options.h"
#include "lib/base/path.h"
#include "lib/link/control.h"
#include "lib/link/file_record.h"
#include "services/serve/delegate.h"

#include <string.h>
#include <sys/stat.h>

#define TIMEOUT_MILLISECONDS 120000
#define ENTRIES_MAX (16 * MIB)
#define LONG_ANSWER "the answer is too long; ask for less"

static int files_start(const struct served *served, const char *operation, const char *path,
                       const char *argument, struct command *command, struct error *err)
{
    AUTO(job_request_free) struct job_request job = { 0 };
    strlist_add(&job.argv, BOX_INIT_PATH);
    strlist_add_all(&job.argv, WORDS("files", (char *)operation, (char *)path, (char *)argument));
    return command_start(served, &job, NULL, command, err);
}

/* The box chooses the exit code, so only the errno values that describe a file are accepted. */
static int file_errno(int code)
{
    static const int codes[] = { EACCES, EEXIST, ENOENT, ENOSPC, EPERM, EROFS };
    for (size_t i = 0; i < COUNT(codes); i++)
        if (codes[i] == code)
            return -code;
    return -EINVAL;
}

static int files_outcome(const struct command *command, const struct buf *errors, struct error *err)
{
    if (command->why.text[0])
        return fail(err, command->timed_out ? -ETIMEDOUT : -EBUSY, "%s", command->why.text);
    if (command->exit_code == 0)
        return 0;
    if (command->exit_code >= EXIT_TIME_LIMIT)
        return fail(err, -EBUSY, "the box's helper for files was ended, with code %d",
                    command->exit_code);
    return fail(err, file_errno(command->exit_code), "%.*s", (int)strcspn(buf_text(errors), "\n"),
                buf_text(errors));
}

int files_open(const struct served *served, const char *operation, const char *path,
               const char *argument, struct command *command, struct buf *first, struct error *err)
{
    TRY(files_start(served, operation, path, argument, command, err));
    command_feed(command, NULL);
    command_limit(command, TIMEOUT_MILLISECONDS);
    enum command_event event;
    while ((event = command_next(command, first)) == COMMAND_QUIET)
        continue;
    if (event == COMMAND_OUTPUT) {
        command_limit(command, 0);
        return 0;
    }
    AUTO_BUF struct buf rest = { .limit = 1 };
    command_collect(command, &rest, first);
    TRY(files_outcome(command, first, err));
    return event == COMMAND_ENDED ? 0 : fail(err, -EPROTO, UNREADABLE_ANSWER);
}

static json_t *entry_of(const struct file_record *record)
{
    const char *type = S_ISREG(record->mode)   ? "file"
                       : S_ISDIR(record->mode) ? "folder"
                       : S_ISLNK(record->mode) ? "link"
                                               : "other";
    return json_pack("{s:o, s:o, s:s, s:I, s:i, s:I, s:o}", "name",
                     json_lossy(path_name(record->path)), "path", json_lossy(record->path), "type",
                     type, "size", (json_int_t)record->size, "mode", record->mode & ALLPERMS,
                     "modified", (json_int_t)record->modified, "target",
                     json_lossy(record->target[0] ? record->target : NULL));
}

/* What an entry counts towards ENTRIES_MAX: the size of its record as a line of JSON. The record's
 * own size would not bound the reply, in which one byte of a name can take six. */
static size_t entry_cost(const json_t *entry, int mode)
{
    AUTO_JSON *line =
        json_pack("{s:O, s:i, s:I, s:I, s:O}", "path", json_object_get(entry, "path"), "mode", mode,
                  "size", json_int_at(entry, "size"), "modified", json_int_at(entry, "modified"),
                  "target", json_object_get(entry, "target"));
    return json_dumpb(line, NULL, 0, JSON_COMPACT | JSON_ENSURE_ASCII) + 1;
}

int files_parse(const char *bytes, size_t len, json_t **entries, struct error *err)
{
    *entries = json_array();
    for (size_t at = 0, cost = 0; at < len;) {
        struct file_record record;
        int size = file_record_parse(bytes + at, len - at, &record);
        if (size <= 0 || record.kind != FILE_RECORD_ENTRY)
            return fail(err, -EPROTO, UNREADABLE_ANSWER);
        at += (size_t)size;
        json_t *entry = entry_of(&record);
        if (json_array_append_new(*entries, entry) < 0)
            return fail_memory(err);
        if ((cost += entry_cost(entry, record.mode)) > ENTRIES_MAX)
            return fail(err, -EMSGSIZE, LONG_ANSWER);
    }
    return 0;
}

int files_run(const struct served *served, const char *operation, const char *path,
              const char *argument, struct buf *input, struct buf *output, struct error *err)
{
    AUTO_COMMAND struct command command = COMMAND_INIT;
    AUTO_BUF struct buf errors = { .limit = 8 * KIB };
    TRY(files_start(served, operation, path, argument, &command, err));
    command_feed(&command, input);
    command_limit(&command, TIMEOUT_MILLISECONDS);
    bool dropped = command_collect(&command, output, &errors);
    TRY(files_outcome(&command, &errors, err));
    return dropped ? fail(err, -EMSGSIZE, LONG_ANSWER) : 0;
}

int files_call(const struct served *served, const char *operation, const char *path,
               const char *argument, struct buf *input, json_t **entries, struct error *err)
{
    AUTO_BUF struct buf output = { .limit = ENTRIES_MAX };
    TRY(files_run(served, operation, path, argument, input, &output, err));
    return files_parse(output.data, output.len, entries, err);
}

int files_entry(const struct served *served, const char *operation, const char *path,
                const char *argument, struct buf *input, json_t **entry, struct error *err)
{
    AUTO_JSON *entries = NULL;
    TRY(files_call(served, operation, path, argument, input, &entries, err));
    *entry = json_incref(json_array_get(entries, 0));
    return *entry ? 0 : fail(err, -EPROTO, UNREADABLE_ANSWER);
}
