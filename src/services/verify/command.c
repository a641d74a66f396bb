#include "services/verify/command.h"

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/units.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#define GRACE_MS 3000
#define POLL_MS 100

void command_free(struct command *command)
{
    strlist_free(&command->argv);
    strmap_free(&command->environment);
}

int add_words(struct strlist *list, const char *const *words)
{
    return strlist_add_all(list, (char *const *)words);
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

int command_start(const struct command *command, struct running *running, struct error *err)
{
    TRY(lab_check_interrupt(err));
    AUTO_STRLIST struct strlist environment = { 0 };
    if (command->argv.failed || build_environment(&command->environment, &environment) < 0)
        return fail_memory(err);
    AUTO_CLOSE int input = -1;
    if (fd_pipe(&input, &running->input) < 0)
        return fail(err, -errno, "cannot make a pipe: %m");
    int fds[] = { command->input >= 0 ? command->input : input, -1, -1, command->extra };
    bool has_terminal = command->terminal >= 0;
    if (has_terminal) {
        fds[0] = fds[1] = fds[2] = command->terminal;
        if ((running->child.output = fcntl(command->screen, F_DUPFD_CLOEXEC, 0)) < 0)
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
    running->child.may_share_output = true;
    return child_start(&how, has_terminal ? 0 : CAPTURE_OUTPUT | CAPTURE_ERRORS, &running->child,
                       err);
}

/* Gives 1 if there is more output, and 0 if the child has ended and there is none. */
static int take_output(struct running *running, uint64_t deadline, struct error *err)
{
    while (monotonic_milliseconds() < deadline) {
        bool has_ended = !running->child.pid;
        int got = child_poll(&running->child, &running->output, has_ended ? 0 : POLL_MS);
        if (got < 0)
            return fail(err, got, "cannot read what it wrote: %m");
        if (got > 0 || has_ended)
            return got;
        if (err && running->child.pid)
            TRY(lab_check_interrupt(err));
    }
    return fail(err, -ETIMEDOUT, "no answer within %s", format_duration(COMMAND_TIMEOUT_MS).text);
}

int running_line(struct running *running, const char **line, struct error *err)
{
    static char text[32 * KIB];
    uint64_t deadline = monotonic_milliseconds() + COMMAND_TIMEOUT_MS;
    for (;;) {
        const char *start = buf_text(&running->output) + running->taken;
        const char *end = memchr(start, '\n', running->output.len - running->taken);
        if (end) {
            size_t len = MIN((size_t)(end - start), sizeof text - 1);
            *(char *)mempcpy(text, start, len) = '\0';
            running->taken += (size_t)(end - start) + 1;
            *line = text;
            return 0;
        }
        int more = take_output(running, deadline, err);
        if (more <= 0)
            return more < 0 ? more : -EPIPE;
    }
}

static int wait_for_end(struct running *running, unsigned timeout_ms, struct error *err)
{
    close_fd(&running->input);
    uint64_t deadline = monotonic_milliseconds() + timeout_ms;
    int more = 1;
    while (more > 0)
        more = take_output(running, deadline, err);
    return more;
}

int running_finish(struct running *running, struct error *err)
{
    TRY(wait_for_end(running, COMMAND_TIMEOUT_MS, err));
    return running->child.exit_code;
}

int running_fail(const struct running *running, const char *what, struct error *err)
{
    const struct last_words words = child_last_words(&running->child);
    return fail(err, -EPIPE, "%s exited %d%s%s", what, running->child.exit_code,
                words.text[0] ? ": " : "", words.text);
}

/* First let the program clean up and exit, then send SIGTERM, and only then SIGKILL. */
void running_free(struct running *running)
{
    if (running->child.pid && wait_for_end(running, GRACE_MS, NULL) < 0 && running->child.pid) {
        kill(-running->child.pid, SIGTERM);
        wait_for_end(running, GRACE_MS, NULL);
    }
    child_free(&running->child);
    close_fd(&running->input);
    buf_free(&running->output);
    *running = (struct running)RUNNING_INIT;
}

int command_run_as(const struct command *command, const char *name, int tolerated, struct buf *out,
                   struct error *err)
{
    AUTO_RUNNING struct running running = RUNNING_INIT;
    TRY(command_start(command, &running, err));
    TRY(running_finish(&running, err));
    if (running.child.exit_code > tolerated)
        return running_fail(&running, name, err);
    if (out && buf_add(out, buf_text(&running.output), running.output.len) < 0)
        return fail_memory(err);
    return 0;
}

int command_run(const struct command *command, struct buf *out, struct error *err)
{
    if (command->argv.failed)
        return fail_memory(err);
    return command_run_as(command, path_name(command->argv.items[0]), 0, out, err);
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
