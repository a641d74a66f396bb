/* The commands that run in the box, as the monitor knows them. */
#include "host/monitor/internal.h"
#include "lib/base/options.h"
#include "lib/base/text.h"
#include "lib/wire/large_message.h"

/* A box's syscall filter kills a program for one thing only: a call by another ABI. A shell passes
 * the same exit code on. */
#define BAD_SYSTEM_CALL                                                                          \
    "this exit code means a bad system call (SIGSYS), which is how a 32-bit x86 or x32 program " \
    "ends; a box runs only this machine's 64-bit programs"

static struct job *find_job(struct monitor *monitor, uint32_t id)
{
    for (struct job *job = monitor->jobs; job < monitor->jobs + JOBS_MAX; job++)
        if (job->id == id)
            return job;
    return NULL;
}

static bool is_set_in(const struct strlist *environment, const char *assignment)
{
    size_t name_len = strcspn(assignment, "=") + 1;
    for (size_t i = 0; i < environment->count; i++)
        if (strncmp(environment->items[i], assignment, name_len) == 0)
            return true;
    return false;
}

static int describe_job(const struct monitor *monitor, uint32_t id,
                        const struct job_request *request, struct buf *out)
{
    AUTO_STRLIST struct strlist environment = { 0 };
    strlist_add_all(&environment, request->env.items);
    for (size_t i = 0; i < monitor->run->environment.count; i++)
        if (!is_set_in(&request->env, monitor->run->environment.items[i]))
            strlist_add(&environment, monitor->run->environment.items[i]);
    TRY(environment.failed);
    struct job_request whole = *request;
    whole.env = environment;
    if (!whole.folder || !whole.folder[0])
        whole.folder = box_inner_path(monitor->context.box);
    buf_put_u32(out, id);
    return buf_put_job_request(out, &whole);
}

static int open_stdio(struct link *link, uint32_t id, struct stream *stdio[3])
{
    for (uint8_t fd = 0; fd < 3; fd++) {
        AUTO_BUF struct buf fields = { 0 };
        buf_put_u32(&fields, id);
        buf_put_u8(&fields, fd);
        stdio[fd] = link_open(link, CONTROL_STDIO, &fields);
        if (!stdio[fd])
            return -ENOBUFS;
    }
    return 0;
}

int job_start(struct monitor *monitor, const struct job_request *request,
              const struct job_watcher *watcher, struct stream *stdio[3], struct error *err)
{
    struct job *job = find_job(monitor, 0);
    if (!job || monitor->last_job == INT32_MAX)
        return fail(err, -EBUSY, "the box already runs %d commands; wait for one to end", JOBS_MAX);
    uint32_t id = ++monitor->last_job;
    AUTO_BUF struct buf description = { .limit = CONTROL_LARGE_MESSAGE_MAX };
    int result = describe_job(monitor, id, request, &description);
    if (result == 0)
        result = open_stdio(monitor->link, id, stdio);
    if (result == 0)
        result = large_message_send(monitor->link, CONTROL_JOB, &description);
    if (result < 0) {
        for (int fd = 0; fd < 3; fd++)
            stream_abort(&stdio[fd]);
        return fail(err, result, "cannot send the command to the box: %m");
    }
    *job = (struct job){ id, *watcher };
    return (int)id;
}

void job_signal(struct monitor *monitor, uint32_t id, int number)
{
    AUTO_BUF struct buf fields = { 0 };
    buf_put_u32(&fields, id);
    buf_put_u8(&fields, (uint8_t)number);
    if (monitor->link)
        link_send(monitor->link, CONTROL_SIGNAL, &fields);
}

void job_resize(struct monitor *monitor, uint32_t id, const struct winsize *size)
{
    AUTO_BUF struct buf fields = { 0 };
    buf_put_u32(&fields, id);
    buf_put_u16(&fields, size->ws_row);
    buf_put_u16(&fields, size->ws_col);
    if (monitor->link)
        link_send(monitor->link, CONTROL_RESIZE, &fields);
}

void job_forget(struct monitor *monitor, uint32_t id)
{
    struct job *job = find_job(monitor, id);
    if (job)
        job->watcher = (struct job_watcher){ 0 };
}

static struct job *named_job(struct monitor *monitor, struct reader *fields)
{
    uint32_t id = reader_u32(fields);
    return id ? find_job(monitor, id) : NULL;
}

int jobs_on_started(void *monitor, struct reader *fields)
{
    struct job *job = named_job(monitor, fields);
    TRY(job ? reader_finish(fields) : -EBADMSG);
    void (*on_started)(void *) = take_ptr(&job->watcher.on_started);
    if (on_started)
        on_started(job->watcher.owner);
    return 0;
}

static int end_job(struct job *job, int exit_code, const char *why)
{
    struct job_watcher watcher = job->watcher;
    *job = (struct job){ 0 };
    if (watcher.on_ended)
        watcher.on_ended(watcher.owner, exit_code, why);
    return 0;
}

int jobs_on_not_started(void *monitor, struct reader *fields)
{
    struct job *job = named_job(monitor, fields);
    int exit_code = reader_u8(fields);
    const char *why = reader_string(fields, sizeof((struct error *)NULL)->text);
    /* Only a job that has not started can fail to, or a box could pass for one that never ran. */
    TRY(job && (job->id != MAIN_JOB || job->watcher.on_started) ? reader_finish(fields) : -EBADMSG);
    AUTO_BUF struct buf shown = { 0 };
    text_escape(&shown, why, strlen(why), ESCAPE_LINE);
    return end_job(job, exit_code, buf_text(&shown));
}

int jobs_on_exited(void *monitor, struct reader *fields)
{
    struct job *job = named_job(monitor, fields);
    int exit_code = reader_u8(fields);
    TRY(job ? reader_finish(fields) : -EBADMSG);
    return end_job(job, exit_code, exit_code == EXIT_BAD_SYSTEM_CALL ? BAD_SYSTEM_CALL : NULL);
}
