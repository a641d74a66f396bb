#include "services/serve/files.h"

#include "lib/base/options.h"
#include "lib/base/path.h"
#include "lib/link/control.h"
#include "services/serve/delegate.h"

#include <string.h>
#include <sys/stat.h>

#define PATIENCE_MILLISECONDS 120000

static int files_start(const struct served *served, const char *operation, const char *path,
                       const char *argument, struct command *command, struct error *err)
{
    AUTO(job_request_free) struct job_request job = { 0 };
    strlist_add(&job.argv, BOX_INIT_PATH);
    strlist_add_all(&job.argv, WORDS("files", (char *)operation, (char *)path, (char *)argument));
    return command_start(served, &job, NULL, command, err);
}

/* The box chooses the code, so it may only choose among those that describe a file. */
static int plain_code(int code)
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
    return fail(err, plain_code(command->exit_code), "%.*s", (int)strcspn(buf_text(errors), "\n"),
                buf_text(errors));
}

int files_open(const struct served *served, const char *operation, const char *path,
               const char *argument, struct command *command, struct buf *first, struct error *err)
{
    TRY(files_start(served, operation, path, argument, command, err));
    command_feed(command, NULL);
    command_limit(command, PATIENCE_MILLISECONDS);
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
    return event == COMMAND_ENDED ? 0 : fail(err, -EPROTO, "the box's answer cannot be read");
}

/* Only checked fields are passed on. */
static json_t *entry_of(const char *line, size_t len)
{
    AUTO_JSON *claimed = json_loadb(line, len, 0, NULL);
    const char *path;
    int mode;
    json_int_t size, modified;
    if (json_unpack(claimed, "{s:s, s:i, s:I, s:I}", "path", &path, "mode", &mode, "size", &size,
                    "modified", &modified) < 0)
        return NULL;
    const char *type = S_ISREG(mode)   ? "file"
                       : S_ISDIR(mode) ? "folder"
                       : S_ISLNK(mode) ? "link"
                                       : "other";
    return json_pack("{s:s, s:s, s:s, s:I, s:i, s:I, s:s?}", "name", path_name(path), "path", path,
                     "type", type, "size", size, "mode", mode & ALLPERMS, "modified", modified,
                     "target", json_text_at(claimed, "target"));
}

int files_run(const struct served *served, const char *operation, const char *path,
              const char *argument, struct buf *input, struct buf *output, struct error *err)
{
    AUTO_COMMAND struct command command = COMMAND_INIT;
    AUTO_BUF struct buf errors = { .limit = 8 * KIB };
    TRY(files_start(served, operation, path, argument, &command, err));
    command_feed(&command, input);
    command_limit(&command, PATIENCE_MILLISECONDS);
    bool dropped = command_collect(&command, output, &errors);
    TRY(files_outcome(&command, &errors, err));
    return dropped ? fail(err, -EMSGSIZE, "the answer is too long; ask for less") : 0;
}

int files_call(const struct served *served, const char *operation, const char *path,
               const char *argument, struct buf *input, json_t **entries, struct error *err)
{
    AUTO_BUF struct buf output = { 0 };
    TRY(files_run(served, operation, path, argument, input, &output, err));
    *entries = json_array();
    for (size_t at = 0, len; at < output.len; at += len + 1) {
        len = strcspn(output.data + at, "\n");
        if (json_array_append_new(*entries, entry_of(output.data + at, len)) < 0)
            return fail(err, -EPROTO, "the box's answer cannot be read");
    }
    return *entries ? 0 : fail_memory(err);
}

int files_entry(const struct served *served, const char *operation, const char *path,
                const char *argument, struct buf *input, json_t **entry, struct error *err)
{
    AUTO_JSON *entries = NULL;
    TRY(files_call(served, operation, path, argument, input, &entries, err));
    *entry = json_incref(json_array_get(entries, 0));
    return *entry ? 0 : fail(err, -EPROTO, "the box's answer cannot be read");
}
