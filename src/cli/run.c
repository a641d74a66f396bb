#include "cli/verbs.h"
#include "host/control/console.h"
#include "host/launch/run_box.h"
#include "host/launch/start_folder.h"
#include "host/snapshot/workspace.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/link/control.h"

#define FLAG(field) offsetof(struct run_flags, field)

static const struct option_spec options[] = {
    { "name", OPTION_TEXT, FLAG(name), "NAME", "name the box; a stopped one starts again" },
    { "workspace", OPTION_LIST, FLAG(workspaces), "DIR", "default: the git work tree, else here" },
    { "workspace-mode", OPTION_TEXT, FLAG(workspace_mode), "MODE",
      "snapshot, or none for an empty folder" },
    { "publish", OPTION_LIST, FLAG(publish), "HOSTPORT:BOXPORT", "on the host's 127.0.0.1" },
    { "image", OPTION_TEXT, FLAG(image), "SOURCE", "an OCI layout or archive as the root" },
    { "emulate", OPTION_FLAG, FLAG(emulate), NULL, "run a VM without KVM; no security boundary" },
    { "detach", OPTION_FLAG, FLAG(detach), NULL, "run in the background, and print the name", 'd' },
    { "rm", OPTION_FLAG, FLAG(remove), NULL, "discard the box and its changes at the end" },
    { "served", OPTION_TEXT, FLAG(served), "FILE", "for serve and mcp: their record of the box" },
    { 0 },
};

struct invocation {
    struct run_flags flags;
    struct state state;
    struct box box;
    struct policy policy;
    struct policy to_store; /* for a later start: the same, before the monitor adds grants */
    struct run run;
    char *folder;
    bool is_new;
    int started; /* in the background: a pipe to the `cordon run` that waits for the start */
};

static void invocation_free(struct invocation *self)
{
    policy_flags_free(&self->flags.policy);
    strlist_free(&self->flags.publish);
    strlist_free(&self->flags.workspaces);
    job_request_free(&self->run.command);
    lent_programs_free(&self->run.programs);
    strlist_free(&self->run.hidden);
    free(self->run.published);
    free(self->folder);
    policy_free(&self->policy);
    policy_free(&self->to_store);
    box_close(&self->box);
    state_close(&self->state);
}

static int read_published(const char *text, struct run *run, struct error *err)
{
    struct published_port *port = ARRAY_APPEND(run->published, run->published_count);
    AUTO_FREE char *host = strndup(text, strcspn(text, ":"));
    if (!port || !host)
        return fail_memory(err);
    const char *colon = strchr(text, ':');
    if (parse_port(host, &port->host) < 0 || parse_port(colon ? colon + 1 : host, &port->box) < 0)
        return fail(err, -EINVAL, "--publish takes HOSTPORT:BOXPORT, such as 8080:80, not '%s'",
                    text);
    return 0;
}

/* The last one counts, as with any option, but the user may have meant all of them. */
static const char *choose_among(const struct strlist *workspaces)
{
    const char *last = workspaces->count ? workspaces->items[workspaces->count - 1] : NULL;
    AUTO_FREE char *chosen = workspaces->count > 1 ? realpath(last, NULL) : NULL;
    AUTO_FREE char *shared = chosen ? strdup(chosen) : NULL;
    bool drops_any = false;
    for (size_t i = 0; shared && i + 1 < workspaces->count; i++) {
        AUTO_FREE char *other = realpath(workspaces->items[i], NULL);
        drops_any |= !other || !text_equal(other, chosen);
        while (other && shared && !text_equal(shared, "/") && !path_within(other, shared)) {
            AUTO_FREE char *inner = shared;
            shared = path_parent(inner);
        }
    }
    if (drops_any && shared)
        say("a box has one workspace, so this one gets only the last, %s; for several projects, "
            "give --workspace their parent folder, %s",
            chosen, shared);
    return last;
}

static int describe_command(struct invocation *self, struct error *err)
{
    struct job_request *command = &self->run.command;
    command->folder = self->folder = start_folder(&self->box);
    console_describe(command);
    /* An input that is a terminal stays open for `attach`, and no program waits for its end. */
    if (self->flags.detach)
        command->terminal |= TERMINAL_INPUT;
    return command->env.failed ? fail_memory(err) : 0;
}

/* The server may end while a box starts, so the box gets its record and deadline here. A deadline
 * that has passed does not keep the owner from starting the box again. */
static int adopt_served_record(struct invocation *self, struct error *err)
{
    AUTO_JSON *record = NULL;
    if (self->flags.served) {
        TRY(json_read_file(AT_FDCWD, self->flags.served, &record, err));
        TRY(json_write_file(self->box.fd, SERVED_RECORD, record, SURVIVES_KILL, err));
    } else if (error_is_shortage(json_read_file(self->box.fd, SERVED_RECORD, &record, err))) {
        return error_code(err->code);
    }
    time_t deadline = json_int_at(record, "deadline");
    if (self->is_new || deadline > time(NULL))
        self->run.stop_at = deadline;
    return 0;
}

static void say_what_changed(const struct invocation *self)
{
    const char *name = self->box.name;
    struct unapplied_work work = { 0 };
    struct error err;
    if (workspace_count(&self->state, &self->box, &work, &err) < 0)
        say("%s", err.text);
    else if (work.files > 0)
        say("%zu file%s changed. Review with `cordon diff %s`, then `cordon apply %s`", work.files,
            work.files == 1 ? "" : "s", name, name);
    else if (work.commits)
        say("the box made commits. Fetch them with `cordon apply %s --branch NAME`", name);
    else if (work.inner_commits)
        say("no files changed, but git has new objects in a submodule; they stay in box %s", name);
    else if (work.staged || work.work_tree[0])
        say("no files changed, but git holds uncommitted work in %s; it stays in box %s",
            work.staged ? "its index" : "a second work tree", name);
    else if (work.ignored > 0)
        say("only files that git ignores changed. See them with `cordon diff %s --ignored`", name);
    else if (isatty(STDERR_FILENO))
        say("no files changed. `cordon prune` removes boxes like this one");
}

/* A box that never ran holds no work, and one that was asked to start again holds its old work. */
static void on_stopped(void *owner, bool had_started)
{
    struct invocation *self = owner;
    struct error err;
    bool discards = had_started ? self->flags.remove : self->is_new;
    if (discards && workspace_discard(&self->state, &self->box, &err) < 0)
        say("%s", err.text);
    else if (discards && had_started)
        say("discarded box %s and its changes, as --rm asks; its audit log stays", self->box.name);
    else if (had_started && !self->flags.detach)
        say_what_changed(self);
    close_fd(&self->box.lock);
}

static void on_started(void *owner)
{
    struct invocation *self = owner;
    struct error err;
    /* Only now, so that flags with which a box cannot start do not stick to it. */
    if (!self->is_new && policy_save(&self->box, &self->to_store, &err) < 0)
        say("%s", err.text);
    if (self->started < 0)
        return;
    dup2(STDIN_FILENO, STDERR_FILENO);
    fd_write_all(self->started, "", 1);
    close_fd(&self->started);
}

static int run_in_background(struct invocation *self)
{
    AUTO_CLOSE int hear = -1;
    pid_t monitor = fd_pipe(&hear, &self->started) < 0 ? -1 : fork();
    if (monitor < 0) {
        say("cannot start the monitor: %m");
        on_stopped(self, false);
        return EXIT_CORDON_FAILED;
    }
    if (monitor == 0) {
        /* Nothing of the caller's is kept open, or whoever reads its output would wait for the box.
         */
        const int own[] = { self->state.fd, self->box.fd, self->box.lock, self->started };
        take_fd(&hear);
        fd_close_others(own, COUNT(own));
        close(STDIN_FILENO);
        close(STDOUT_FILENO);
        if (fd_fill_standard() < 0 || setsid() < 0 || chdir("/") < 0)
            return EXIT_CORDON_FAILED;
        return monitor_run(&self->run);
    }
    close_fd(&self->started);
    close_fd(&self->box.lock);
    char started;
    if (fd_read_exactly(hear, &started, 1) < 0)
        return spawn_wait(monitor);
    puts(self->box.name);
    return 0;
}

static int prepare(struct invocation *self, char **argv, struct error *err)
{
    const struct usage usage = {
        .synopsis = "cordon run [OPTIONS] [--] [COMMAND [ARG...]]",
        .summary = "Run a command in a box, on a copy of the workspace. With no command: the "
                   "profile's, else a shell.",
        .groups = { { options, &self->flags }, { policy_options, &self->flags.policy } },
        .max_operands = ANY_NUMBER,
        .command_at = 1,
    };
    TRY(options_parse(&usage, argv, &self->run.command.argv, err));
    for (size_t i = 0; i < self->flags.publish.count; i++)
        TRY(read_published(self->flags.publish.items[i], &self->run, err));
    self->flags.workspace = choose_among(&self->flags.workspaces);
    TRY(state_open(&self->state, err));
    TRY(run_prepare_box(&self->flags, &self->run, &self->is_new, err));
    if (!self->is_new)
        TRY(policy_copy(&self->policy, &self->to_store, err));
    TRY(adopt_served_record(self, err));
    return describe_command(self, err);
}

int verb_run(char **argv)
{
    AUTO(invocation_free) struct invocation self = { .state = STATE_INIT, BOX_INIT, .started = -1 };
    self.run = (struct run){ &self.state, &self.box, &self.policy, .on_started = on_started,
                             on_stopped,  &self };
    struct error err;
    say_remember(true);
    if (prepare(&self, argv, &err) < 0) {
        on_stopped(&self, false);
        return say_error(&err, EXIT_CORDON_FAILED);
    }
    if (self.run.tier->shares_kernel && isatty(STDERR_FILENO))
        say("on the %s tier, the box talks to this machine's kernel", self.run.tier->name);
    self.run.in_background = self.flags.detach;
    return self.flags.detach ? run_in_background(&self) : monitor_run(&self.run);
}
