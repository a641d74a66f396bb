#include "services/verify/child.h"

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define PATIENCE_MS 90000
#define GRACE_MS 3000
#define GLANCE_MS 100
#define COMPLAINT_BYTES 700

void command_free(struct command *command)
{
    strlist_free(&command->argv);
    strmap_free(&command->environment);
}

int command_add(struct command *command, const char *const *words)
{
    return strlist_add_all(&command->argv, (char *const *)words);
}

static int build_environment(const struct strmap *own, struct strlist *all)
{
    for (char **entry = environ; *entry; entry++) {
        AUTO_FREE char *name = strndup(*entry, strcspn(*entry, "="));
        if (!name)
            return -ENOMEM;
        if (!strmap_get(own, name))
            strlist_add(all, *entry);
    }
    for (size_t i = 0; i < own->keys.count; i++)
        strlist_addf(all, "%s=%s", own->keys.items[i], own->values.items[i]);
    return all->failed || own->keys.failed || own->values.failed ? -ENOMEM : 0;
}

static int prepare(void *context, struct error *err)
{
    const struct command *command = context;
    if (!command->outside)
        TRY(lab_enter(command->lab, err));
    if (command->folder && chdir(command->folder) < 0)
        return fail(err, -errno, "cannot enter %s: %m", command->folder);
    if (command->terminal >= 0 && ioctl(command->terminal, TIOCSCTTY, 0) < 0)
        return fail(err, -errno, "cannot take the terminal: %m");
    return command->prepare ? command->prepare(command->context, err) : 0;
}

int child_start(const struct command *command, struct child *child, struct error *err)
{
    TRY(lab_check_interrupt(err));
    AUTO_STRLIST struct strlist environment = { 0 };
    if (command->argv.failed || build_environment(&command->environment, &environment) < 0)
        return fail_memory(err);
    AUTO_CLOSE int input = -1;
    AUTO_CLOSE int output = -1;
    child->errors = memfd_create("errors", MFD_CLOEXEC);
    if (child->errors < 0 || fd_pipe(&input, &child->input) < 0 ||
        fd_pipe(&child->output, &output) < 0)
        return fail(err, -errno, "cannot make a pipe: %m");
    int fds[] = { command->input >= 0 ? command->input : input, output, child->errors,
                  command->extra };
    if (command->terminal >= 0) {
        fds[0] = fds[1] = fds[2] = command->terminal;
        if (dup3(command->screen, child->output, O_CLOEXEC) < 0)
            return fail(err, -errno, "cannot watch the terminal: %m");
    }
    const struct spawn how = {
        .path = command->argv.items[0],
        .argv = command->argv.items,
        .envp = environment.items,
        .fds = fds,
        .fd_count = command->extra >= 0 ? 4 : 3,
        .own_session = true,
        .prepare = prepare,
        .context = (void *)command,
    };
    pid_t pid = spawn(&how, err);
    TRY(pid);
    child->pid = pid;
    child->ended = (int)syscall(SYS_pidfd_open, pid, 0);
    return 0;
}

/* Gives 1 if there is more output, and 0 if the child has ended and there is none. The pipe's end
 * is no sign of that: a grandchild may hold it. */
static int take_output(struct child *child, uint64_t deadline, struct error *err)
{
    while (monotonic_milliseconds() < deadline) {
        struct pollfd watched[] = { { child->output, POLLIN }, { child->ended, POLLIN } };
        poll(watched, COUNT(watched), child->pid ? GLANCE_MS : 0);
        int status;
        if (watched[0].revents) {
            char chunk[4 * KIB];
            ssize_t got = read(child->output, chunk, sizeof chunk);
            if (got > 0)
                return buf_add(&child->said, chunk, (size_t)got) < 0
                           ? fail(err, -EMSGSIZE, "it wrote too much")
                           : 1;
            close_fd(&child->output);
        } else if (!child->pid) {
            return 0;
        } else if (waitpid(child->pid, &status, WNOHANG) > 0) {
            child->pid = 0;
            child->exit_code = exit_code_of(status);
        } else if (err) {
            TRY(lab_check_interrupt(err));
        }
    }
    return fail(err, -ETIMEDOUT, "no answer within %s", format_duration(PATIENCE_MS).text);
}

int child_line(struct child *child, const char **line, struct error *err)
{
    static char text[32 * KIB];
    uint64_t deadline = monotonic_milliseconds() + PATIENCE_MS;
    for (;;) {
        const char *start = buf_text(&child->said) + child->taken;
        const char *end = memchr(start, '\n', child->said.len - child->taken);
        if (end) {
            size_t len = MIN((size_t)(end - start), sizeof text - 1);
            *(char *)mempcpy(text, start, len) = '\0';
            child->taken += (size_t)(end - start) + 1;
            *line = text;
            return 0;
        }
        int more = take_output(child, deadline, err);
        if (more <= 0)
            return more < 0 ? more : -EPIPE;
    }
}

static int wait_for_end(struct child *child, unsigned patience, struct error *err)
{
    close_fd(&child->input);
    uint64_t deadline = monotonic_milliseconds() + patience;
    int more = 1;
    while (more > 0)
        more = take_output(child, deadline, err);
    return more;
}

int child_finish(struct child *child, struct error *err)
{
    TRY(wait_for_end(child, PATIENCE_MS, err));
    return child->exit_code;
}

int child_blame(const struct child *child, const char *what, struct error *err)
{
    char tail[COMPLAINT_BYTES + 1] = { 0 };
    off_t size = lseek(child->errors, 0, SEEK_END);
    ssize_t got = pread(child->errors, tail, COMPLAINT_BYTES, MAX(size - COMPLAINT_BYTES, 0));
    while (got > 0 && tail[got - 1] == '\n')
        tail[--got] = '\0';
    /* The last line has the cause, and the first may have lost its start. */
    const char *start =
        size > COMPLAINT_BYTES && strchr(tail, '\n') ? strchr(tail, '\n') + 1 : tail;
    for (char *newline; (newline = strchr(tail, '\n'));)
        *newline = ' ';
    return fail(err, -EPIPE, "%s exited %d%s%s", what, child->exit_code, start[0] ? ": " : "",
                start);
}

/* It may end by itself, so that it clears up after itself, then on request, and last by force. */
void child_free(struct child *child)
{
    if (child->pid && wait_for_end(child, GRACE_MS, NULL) < 0 && child->pid) {
        kill(-child->pid, SIGTERM);
        if (wait_for_end(child, GRACE_MS, NULL) < 0 && child->pid) {
            kill(-child->pid, SIGKILL);
            spawn_wait(child->pid);
        }
    }
    close_fd(&child->input);
    close_fd(&child->output);
    close_fd(&child->errors);
    close_fd(&child->ended);
    buf_free(&child->said);
    *child = (struct child)CHILD_INIT;
}

int child_run(const struct command *command, struct buf *out, struct error *err)
{
    AUTO(child_free) struct child child = CHILD_INIT;
    TRY(child_start(command, &child, err));
    TRY(child_finish(&child, err));
    if (child.exit_code != 0)
        return child_blame(&child, path_name(command->argv.items[0]), err);
    return out && buf_add(out, buf_text(&child.said), child.said.len) < 0 ? fail_memory(err) : 0;
}

char *system_program(const char *name)
{
    static const char *const folders[] = { "/usr/local/bin", "/usr/bin", "/bin" };
    for (size_t i = 0; i < COUNT(folders); i++) {
        AUTO_FREE char *path = path_join(folders[i], name);
        if (path && access(path, X_OK) == 0)
            return take_ptr(&path);
    }
    return NULL;
}
