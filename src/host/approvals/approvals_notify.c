/* Runs the policy's `notify` program. Its output is ignored, so it cannot answer a request. */
#include "host/approvals/approvals_internal.h"
#include "lib/base/say.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"

#include <sys/syscall.h>

#define RUNNING_MAX 8

static unsigned running;

/* The monitor's current folder may be in the workspace, where an interpreter might find code to
 * load. */
static int leave_workspace(void *context, struct error *err)
{
    return chdir("/") < 0 ? fail(err, -errno, "cannot enter /: %m") : 0;
}

static void on_exit_of(evutil_socket_t pidfd, short what, void *pid)
{
    spawn_wait((pid_t)(intptr_t)pid);
    close(pidfd);
    running--;
}

static void reap_later(struct event_base *loop, pid_t pid)
{
    AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    void *token = (void *)(intptr_t)pid; /* NOLINT(performance-no-int-to-ptr) */
    running++;
    if (pidfd >= 0 && event_base_once(loop, pidfd, EV_READ, on_exit_of, token, NULL) == 0)
        take_fd(&pidfd);
}

/* Desktop notifiers read markup and backslash escapes, and a box chose part of this text. */
static void remove_markup(char *text)
{
    while ((text = strpbrk(text, "<>&\\")))
        *text = '?';
}

static int start_notifier(const struct held *held, struct error *err)
{
    const struct monitor_context *context = held->approvals->context;
    AUTO_STRLIST struct strlist argv = { 0 };
    strlist_add_all(&argv, context->policy->notify.items);
    strlist_addf(&argv, "Cordon: box %s waits for an answer to request %s", context->box->name,
                 held->id);
    strlist_add(&argv, held->summary);
    AUTO_STRLIST struct strlist envp = { 0 };
    strlist_addf(&envp, "CORDON_REQUEST=%s", held->id);
    strlist_addf(&envp, "CORDON_REQUEST_BOX=%s", context->box->name);
    for (char **variable = environ; variable && *variable; variable++)
        if (!text_after(*variable, "CORDON_REQUEST"))
            strlist_add(&envp, *variable);
    if (argv.failed || envp.failed)
        return fail_memory(err);
    remove_markup(argv.items[argv.count - 1]);
    const struct spawn how = {
        .path = argv.items[0],
        .argv = argv.items,
        .envp = envp.items,
        .own_session = true,
        .outlives_parent = true,
        .prepare = leave_workspace,
    };
    pid_t pid = spawn(&how, err);
    TRY(pid);
    reap_later(context->loop, pid);
    return 0;
}

void held_notify(const struct held *held)
{
    struct error err;
    if (held->approvals->context->policy->notify.count > 0 && running < RUNNING_MAX &&
        start_notifier(held, &err) < 0)
        say("%s; check approvals.notify in the policy", err.text);
}
