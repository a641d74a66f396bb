#include "services/serve/command.h"

#include "lib/base/fd.h"
#include "lib/base/options.h"
#include "lib/base/path.h"
#include "lib/base/units.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>

#define QUIET_MILLISECONDS 1000

static int add_variables(const struct served *served, json_t *variables, struct strlist *env)
{
    AUTO_JSON *all = json_object();
    json_object_update(all, json_object_get(served->record, "env"));
    json_object_update(all, variables);
    const char *name;
    json_t *value;
    json_object_foreach(all, name, value) {
        strlist_addf(env, "%s=%s", name, json_string_value(value));
    }
    return env->failed;
}

int command_start(const struct served *served, struct job_request *job, json_t *variables,
                  struct command *command, struct error *err)
{
    if (job->argv.failed || add_variables(served, variables, &job->env) < 0)
        return fail_memory(err);
    if (job->argv.count == 0)
        return fail(err, -EINVAL, "the command is empty");
    /* A relative folder starts at the workspace, not at init's current folder. */
    struct job_request placed = *job;
    AUTO_FREE char *folder =
        path_join(box_inner_path(&served->box), job->folder ? job->folder : "");
    if (!(placed.folder = folder))
        return fail_memory(err);
    if (strlen(folder) >= PATH_MAX)
        return fail(err, -EINVAL, "the folder's path is too long");
    AUTO_CLOSE int input = -1;
    AUTO_CLOSE int output = -1;
    AUTO_CLOSE int errors = -1;
    if (fd_pipe(&input, &command->input) < 0 || fd_pipe(&command->outputs[0], &output) < 0 ||
        fd_pipe(&command->outputs[1], &errors) < 0 || fd_set_nonblocking(command->input) < 0)
        return fail(err, -EIO, "cannot start the command: too many files are open");
    command->connection =
        control_exec(&served->box, &placed, (int[]){ input, output, errors }, err);
    return command->connection < 0 ? command->connection : 0;
}

void command_close(struct command *command)
{
    if (command->connection >= 0 && !command->has_ended)
        control_signal(command->connection, SIGKILL, NULL);
    close_fd(&command->connection);
    close_fd(&command->input);
    close_fd(&command->outputs[0]);
    close_fd(&command->outputs[1]);
    buf_free(&command->unsent);
}

void command_feed(struct command *command, struct buf *input)
{
    if (!input || input->len == 0) {
        close_fd(&command->input);
        return;
    }
    command->unsent = *input;
    *input = (struct buf){ .limit = input->limit };
}

void command_limit(struct command *command, uint64_t milliseconds)
{
    command->deadline = milliseconds ? monotonic_milliseconds() + milliseconds : 0;
}

static void send_input(struct command *command)
{
    const struct buf *unsent = &command->unsent;
    ssize_t len = write(command->input, unsent->data + command->sent, unsent->len - command->sent);
    command->sent += len > 0 ? (size_t)len : 0;
    if (command->sent == unsent->len || (len < 0 && errno != EAGAIN))
        close_fd(&command->input);
}

static bool receive(int *fd, struct buf *chunk)
{
    char *room = buf_reserve(chunk, COMMAND_CHUNK);
    ssize_t len = room ? read(*fd, room, COMMAND_CHUNK) : 0;
    if (len > 0)
        buf_commit(chunk, (size_t)len);
    else
        close_fd(fd);
    return len > 0;
}

/* Does not wait for the box to confirm the kill, because a hostile box would never confirm it. */
static void time_out(struct command *command)
{
    control_signal(command->connection, SIGKILL, NULL);
    command->has_ended = command->timed_out = true;
    command->exit_code = EXIT_TIME_LIMIT;
    error_set(&command->why, -ETIMEDOUT, "the command ran out of time, and was killed");
    close_fd(&command->outputs[0]);
    close_fd(&command->outputs[1]);
}

enum command_event command_next(struct command *command, struct buf *chunk)
{
    while (!command->has_ended || command->outputs[0] >= 0 || command->outputs[1] >= 0) {
        uint64_t now = monotonic_milliseconds(), wait = QUIET_MILLISECONDS;
        if (command->deadline && now >= command->deadline) {
            time_out(command);
            break;
        }
        struct pollfd fds[] = {
            { command->outputs[0], POLLIN },
            { command->outputs[1], POLLIN },
            { command->has_ended ? -1 : command->connection, POLLIN },
            { command->unsent.len > 0 ? command->input : -1, POLLOUT },
        };
        if (poll(fds, COUNT(fds),
                 (int)(command->deadline ? MIN(wait, command->deadline - now) : wait)) <= 0)
            return COMMAND_QUIET;
        if (fds[3].revents)
            send_input(command);
        if (fds[2].revents) {
            command->exit_code = control_await_exit(command->connection, &command->why);
            command->has_ended = true;
        }
        /* Alternates between the outputs, so that a flood on one does not starve the other. */
        for (int i = 0; i < 2; i++) {
            int index = command->last_read = !command->last_read;
            if (fds[index].revents && receive(&command->outputs[index], chunk))
                return index ? COMMAND_ERRORS : COMMAND_OUTPUT;
        }
    }
    command->exit_code =
        control_confirm_exit(command->connection, command->exit_code, &command->why);
    return COMMAND_ENDED;
}

bool command_collect(struct command *command, struct buf *output, struct buf *errors)
{
    AUTO_BUF struct buf chunk = { 0 };
    bool dropped = false;
    for (enum command_event event; (event = command_next(command, &chunk)) != COMMAND_ENDED;) {
        struct buf *into = event == COMMAND_ERRORS ? errors : output;
        size_t len = MIN(chunk.len, (into->limit ? into->limit : BUF_DEFAULT_LIMIT) - into->len);
        dropped |= buf_add(into, buf_text(&chunk), len) < 0 || len < chunk.len;
        buf_reset(&chunk);
    }
    return dropped;
}
