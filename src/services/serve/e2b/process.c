#include "services/serve/e2b/process.h"

#include "lib/base/text.h"
#include "services/serve/e2b/connect.h"
#include "services/serve/encoding.h"

#include <poll.h>
#include <pthread.h>
#include <sys/queue.h>
#include <time.h>

/* A follower that is this far behind blocks the command, as a full pipe would. */
#define BACKLOG_MAX MIB
#define KEEPALIVE_SECONDS 30
#define INPUT_TIMEOUT_MILLISECONDS 60000
/* The pids that clients see are made up by the server. They start above any pid that Linux gives,
 * so that `kill PID` in the box cannot hit another process. */
#define FIRST_PID 5000000

struct follower {
    LIST_ENTRY(follower) link;
    struct process *process;
    struct buf frames;
    unsigned quiet_seconds;
};

struct process {
    LIST_ENTRY(process) link;
    char box[BOX_ID_LENGTH + 1];
    json_t *info;
    bool has_terminal;
    struct command command;
    pthread_mutex_t input_lock;

    /* Under `lock`. */
    unsigned references;
    bool has_ended;
    LIST_HEAD(follower_list, follower) followers;
    pthread_cond_t changed;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(process_list, process) running;
static _Atomic json_int_t next_pid = FIRST_PID;

void process_release(struct process **holder)
{
    struct process *process = take_ptr(holder);
    if (!process)
        return;
    pthread_mutex_lock(&lock);
    bool is_last = --process->references == 0;
    pthread_mutex_unlock(&lock);
    if (!is_last)
        return;
    command_close(&process->command);
    json_decref(process->info);
    free(process);
}

static int put_event(struct buf *out, const char *kind, json_t *fields)
{
    return connect_put(out, json_pack("{s:{s:o}}", "event", kind, fields));
}

static void put_exit(struct buf *out, const struct command *command)
{
    if (command->timed_out) {
        connect_put_end(out, &command->why);
        return;
    }
    char status[32];
    snprintf(status, sizeof status, "exit status %d", command->exit_code);
    const char *error = command->why.text[0] ? command->why.text : status;
    put_event(out, "end",
              json_pack("{s:i, s:b, s:s, s:o}", "exitCode", command->exit_code, "exited", true,
                        "status", status, "error", json_lossy(command->exit_code ? error : NULL)));
    connect_put_end(out, NULL);
}

static bool has_backlog(const struct process *process)
{
    const struct follower *follower;
    LIST_FOREACH(follower, &process->followers, link)
        if (follower->frames.len >= BACKLOG_MAX)
            return true;
    return false;
}

static void broadcast(struct process *process, const struct buf *frames, bool is_last)
{
    pthread_mutex_lock(&lock);
    struct follower *follower;
    LIST_FOREACH(follower, &process->followers, link)
        if (buf_add(&follower->frames, frames->data, frames->len) == 0)
            follower->frames.failed = frames->failed;
    if (is_last) {
        process->has_ended = true;
        LIST_REMOVE(process, link);
    }
    pthread_cond_broadcast(&process->changed);
    while (!is_last && has_backlog(process))
        pthread_cond_wait(&process->changed, &lock);
    pthread_mutex_unlock(&lock);
}

static void *pump(void *held)
{
    AUTO_PROCESS struct process *process = held;
    AUTO_BUF struct buf chunk = { 0 };
    AUTO_BUF struct buf frames = { 0 };
    for (enum command_event event;
         (event = command_next(&process->command, &chunk)) != COMMAND_ENDED;) {
        if (event == COMMAND_QUIET)
            continue;
        const char *stream = process->has_terminal     ? "pty"
                             : event == COMMAND_OUTPUT ? "stdout"
                                                       : "stderr";
        put_event(&frames, "data", json_pack("{s:o}", stream, json_base64(chunk.data, chunk.len)));
        broadcast(process, &frames, false);
        buf_reset(&chunk);
        buf_reset(&frames);
    }
    put_exit(&frames, &process->command);
    broadcast(process, &frames, true);
    return NULL;
}

static int next_frames(struct exchange *exchange, struct buf *out)
{
    struct follower *follower = exchange->stream.state;
    struct process *process = follower->process;
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec++;
    pthread_mutex_lock(&lock);
    if (follower->frames.len == 0 && !process->has_ended)
        pthread_cond_timedwait(&process->changed, &lock, &until);
    const struct buf empty = *out;
    *out = follower->frames;
    follower->frames = empty;
    bool has_more = !process->has_ended;
    /* Wakes others only if the pump waits, or two followers would wake each other for ever. */
    if (out->len >= BACKLOG_MAX)
        pthread_cond_broadcast(&process->changed);
    pthread_mutex_unlock(&lock);
    follower->quiet_seconds = out->len ? 0 : follower->quiet_seconds + 1;
    if (follower->quiet_seconds % KEEPALIVE_SECONDS == KEEPALIVE_SECONDS - 1)
        put_event(out, "keepalive", json_object());
    return has_more;
}

static void follower_close(void *state)
{
    struct follower *follower = state;
    pthread_mutex_lock(&lock);
    LIST_REMOVE(follower, link);
    pthread_cond_broadcast(&follower->process->changed);
    pthread_mutex_unlock(&lock);
    process_release(&follower->process);
    buf_free(&follower->frames);
}

int process_follow(struct exchange *exchange, struct process *process, struct error *err)
{
    struct follower *follower = stream_state_new(exchange, sizeof *follower, follower_close);
    if (!follower)
        return fail_memory(err);
    follower->process = process;
    pthread_mutex_lock(&lock);
    put_event(&follower->frames, "start",
              json_pack("{s:I}", "pid", json_int_at(process->info, "pid")));
    if (process->has_ended)
        put_exit(&follower->frames, &process->command);
    process->references++;
    LIST_INSERT_HEAD(&process->followers, follower, link);
    pthread_mutex_unlock(&lock);
    return reply_stream(exchange, CONNECT_STREAM_TYPE, next_frames, err);
}

/* The first follower is added before the pump starts, so that it misses no output. */
int process_adopt(struct exchange *exchange, struct command *command, bool has_terminal,
                  json_t *config, const char *tag, struct error *err)
{
    AUTO_PROCESS struct process *process = malloc(sizeof *process);
    if (!process)
        return fail_memory(err);
    *process = (struct process){
        .info = json_pack("{s:I, s:o, s:s*}", "pid", next_pid++, "config", json_deep_copy(config),
                          "tag", tag),
        .has_terminal = has_terminal,
        .command = *command,
        .input_lock = PTHREAD_MUTEX_INITIALIZER,
        .references = 1,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    *command = COMMAND_INIT;
    memcpy(process->box, exchange->served.box.id, sizeof process->box);
    TRY(process_follow(exchange, process, err));
    pthread_t thread;
    pthread_mutex_lock(&lock);
    int result = pthread_create(&thread, NULL, pump, process);
    if (result == 0) {
        pthread_detach(thread);
        process->references++;
        LIST_INSERT_HEAD(&running, process, link);
    }
    pthread_mutex_unlock(&lock);
    return result ? fail(err, -EUSERS, "the server cannot follow any more commands") : 0;
}

int process_find(const struct exchange *exchange, const json_t *selector, struct process **found,
                 struct error *err)
{
    const char *key = json_object_get(selector, "tag") ? "tag" : "pid";
    pthread_mutex_lock(&lock);
    struct process *process = LIST_FIRST(&running);
    while (process &&
           !(text_equal(process->box, exchange->served.box.id) &&
             json_equal(json_object_get(process->info, key), json_object_get(selector, key))))
        process = LIST_NEXT(process, link);
    if (process)
        process->references++;
    pthread_mutex_unlock(&lock);
    *found = process;
    return process ? 0 : fail(err, -ENOENT, "no process with that %s is running", key);
}

json_t *process_list(const struct exchange *exchange)
{
    json_t *list = json_array();
    struct process *process;
    pthread_mutex_lock(&lock);
    LIST_FOREACH(process, &running, link)
        if (text_equal(process->box, exchange->served.box.id))
            json_array_insert_new(list, 0, json_deep_copy(process->info));
    pthread_mutex_unlock(&lock);
    return list;
}

int process_connection(const struct process *process)
{
    return process->command.connection;
}

static int write_with_timeout(int fd, const struct buf *input, struct error *err)
{
    if (fd < 0)
        return fail(err, -EINVAL, "the command's input is closed; start it with 'stdin' true");
    for (size_t sent = 0; sent < input->len;) {
        if (poll(&(struct pollfd){ fd, POLLOUT }, 1, INPUT_TIMEOUT_MILLISECONDS) == 0)
            return fail(err, -ETIMEDOUT, "the command has not read its input for a minute");
        ssize_t len = write(fd, input->data + sent, input->len - sent);
        if (len < 0 && errno != EAGAIN)
            return fail(err, -EBUSY, "the command has closed its input");
        sent += len > 0 ? (size_t)len : 0;
    }
    return 0;
}

int process_write(struct process *process, const struct buf *input, struct error *err)
{
    pthread_mutex_lock(&process->input_lock);
    int result = write_with_timeout(process->command.input, input, err);
    pthread_mutex_unlock(&process->input_lock);
    return result;
}

void process_close_input(struct process *process)
{
    pthread_mutex_lock(&process->input_lock);
    close_fd(&process->command.input);
    pthread_mutex_unlock(&process->input_lock);
}
