#include "box/jobs.h"

#include "box/command.h"
#include "box/command_output.h"
#include "box/disk_report.h"
#include "box/line_kill.h"
#include "box/system/system.h"
#include "lib/base/options.h"
#include "lib/base/spawn.h"
#include "lib/wire/large_message.h"
#include "lib/wire/relay.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/wait.h>

struct job {
    uint32_t id; /* 0 for a free slot */
    pid_t pid;
    struct command_ends ends;
    int early_signal;        /* a message can overtake the stream that describes the command */
    struct stream *stdio[3]; /* until the command starts */
    struct command_output *outputs[3]; /* for its output, its errors and its terminal */
};

static struct job jobs[JOBS_MAX];

static struct job *find_job(uint32_t id)
{
    for (struct job *job = jobs; job < jobs + JOBS_MAX; job++)
        if (job->id == id)
            return job;
    return NULL;
}

static void end_job(struct job *job)
{
    for (size_t i = 0; i < 3; i++) {
        stream_close(&job->stdio[i]);
        command_output_finish(job->outputs[i]);
    }
    command_ends_close(&job->ends);
    *job = (struct job){ 0 };
}

static void report(struct init *init, uint32_t type, uint32_t id, int code, const char *why)
{
    AUTO_BUF struct buf fields = { 0 };
    buf_put_u32(&fields, id);
    if (type != CONTROL_STARTED)
        buf_put_u8(&fields, (uint8_t)code);
    if (why)
        buf_put_string(&fields, why);
    if (link_send(init->control, type, &fields) < 0)
        _exit(EXIT_CORDON_FAILED);
}

int jobs_on_stdio(void *init, struct stream **stream, struct reader *fields)
{
    uint32_t id = reader_u32(fields);
    uint8_t index = reader_u8(fields);
    TRY(reader_finish(fields));
    struct job *job = index == 0 ? find_job(0) : find_job(id);
    if (!job || id == 0 || index > 2 || job->stdio[index])
        return -EBADMSG;
    if (index == 0)
        *job = (struct job){ .id = id, .ends = COMMAND_ENDS_INIT };
    job->stdio[index] = take_ptr(stream);
    return 0;
}

static int copy_of(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static void connect_streams(struct init *init, struct job *job)
{
    struct command_ends *ends = &job->ends;
    bool from_terminal = ends->pipes[0] < 0;
    int input = from_terminal ? copy_of(ends->terminal) : take_fd(&ends->pipes[0]);
    if (from_terminal && init->platform->lacks_line_kill)
        line_kill_relay(init->loop, take_ptr(&job->stdio[0]), input);
    else
        relay_start(take_ptr(&job->stdio[0]), stream_from_fd(init->loop, input, STREAM_WRITES),
                    NULL, NULL);
    for (size_t i = 1; i < 3; i++)
        if (ends->pipes[i] >= 0)
            job->outputs[i] =
                command_output_new(init->loop, take_fd(&ends->pipes[i]), take_ptr(&job->stdio[i]));
    /* If the output has a pipe, what is written to the terminal is read and thrown away. */
    if (ends->terminal >= 0)
        job->outputs[0] =
            command_output_new(init->loop, copy_of(ends->terminal), take_ptr(&job->stdio[1]));
}

static void start_job(struct init *init, struct job *job, struct command *command)
{
    struct error err;
    job->pid = command_start(init->platform, command, &job->ends, &err);
    if (job->pid > 0) {
        connect_streams(init, job);
        if (job->early_signal)
            kill(-job->pid, job->early_signal);
        report(init, CONTROL_STARTED, job->id, 0, NULL);
        return;
    }
    int code = job->pid == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    report(init, CONTROL_NOT_STARTED, job->id, job->pid == -EIO ? EXIT_CORDON_FAILED : code,
           err.text);
    end_job(job);
}

static void on_job(void *init, struct reader *content)
{
    if (!content)
        _exit(EXIT_CORDON_FAILED);
    AUTO(command_free) struct command command = { 0 };
    struct job *job = find_job(reader_u32(content));
    command.terminal = reader_u8(content);
    command.size.ws_row = reader_u16(content);
    command.size.ws_col = reader_u16(content);
    command.folder = reader_string(content, PATH_MAX);
    reader_strlist(content, &command.argv);
    reader_strlist(content, &command.envp);
    if (reader_finish(content) < 0 || !job || !job->stdio[2] || command.argv.count == 0 ||
        command_install_terminfo(&command.envp) < 0)
        _exit(EXIT_CORDON_FAILED);
    start_job(init, job, &command);
}

int jobs_on_job(void *init, struct stream **stream, struct reader *fields)
{
    return large_message_receive(take_ptr(stream), CONTROL_LARGE_MESSAGE_MAX, on_job, init);
}

int jobs_on_signal(void *init, struct reader *fields)
{
    struct job *job = find_job(reader_u32(fields));
    int number = reader_u8(fields);
    TRY(reader_finish(fields));
    if (job && job->pid > 0)
        kill(-job->pid, number);
    else if (job && job->id)
        job->early_signal = number;
    return 0;
}

int jobs_on_resize(void *owner, struct reader *fields)
{
    const struct init *init = owner;
    const struct job *job = find_job(reader_u32(fields));
    struct winsize size = { 0 };
    size.ws_row = reader_u16(fields);
    size.ws_col = reader_u16(fields);
    TRY(reader_finish(fields));
    if (job && job->pid > 0 && job->ends.terminal >= 0)
        command_resize(init->platform, job->pid, job->ends.terminal, &size);
    return 0;
}

static void on_exit_of(struct init *init, struct job *job, int status)
{
    /* Killing every writer lets the output that is still buffered reach its end. */
    if (job->id == MAIN_JOB)
        kill(-1, SIGKILL);
    int code = exit_code_of(status);
    struct error err;
    if (job->id == MAIN_JOB && system_is_writable() && system_finish(&err) < 0) {
        command_output_say(job->outputs[2] ?: job->outputs[0], err.text);
        code = EXIT_CORDON_FAILED;
    }
    disk_report_update(init);
    report(init, CONTROL_EXITED, job->id, code, NULL);
    end_job(job);
}

static void check_memory(evutil_socket_t fd, short what, void *context)
{
    struct init *init = context;
    if (init->platform->ran_out && init->platform->ran_out())
        link_send(init->control, CONTROL_OUT_OF_MEMORY, NULL);
}

static void on_children(evutil_socket_t number, short what, void *init)
{
    int status;
    check_memory(-1, 0, init);
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        for (struct job *job = jobs; job < jobs + JOBS_MAX; job++)
            if (job->pid == pid)
                on_exit_of(init, job, status);
}

int jobs_start(struct init *init, struct error *err)
{
    static const struct timeval interval = { .tv_sec = 1 };
    if (init->platform->ran_out) {
        struct event *timer = event_new(init->loop, -1, EV_PERSIST, check_memory, init);
        if (!timer || event_add(timer, &interval) < 0)
            return fail_memory(err);
    }
    struct event *children = evsignal_new(init->loop, SIGCHLD, on_children, init);
    return children && event_add(children, NULL) == 0 ? 0 : fail_memory(err);
}
