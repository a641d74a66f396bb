/* `cordon run`: its options. host/launch/launch.h has the steps. */
#include "cli/run.h"

#include "cli/verbs.h"
#include "host/config/policy_files.h"
#include "host/control/console.h"
#include "host/launch/launch.h"
#include "host/state/removal.h"
#include "lib/base/fd.h"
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
    { "publish", OPTION_LIST, FLAG(publish), "HOSTPORT:BOXPORT",
      "on the host's 127.0.0.1; 0 for a free port" },
    { "no-publish", OPTION_FLAG, FLAG(no_publish), NULL, "leave out the policy's ports" },
    { "image", OPTION_TEXT, FLAG(image), "SOURCE",
      "as the root: docker://NAME, an OCI layout or an archive" },
    { "emulate", OPTION_FLAG, FLAG(emulate), NULL, "run a VM without KVM; no security boundary" },
    { "detach", OPTION_FLAG, FLAG(detach), NULL, "run in the background, and print the name", 'd' },
    { "rm", OPTION_FLAG, FLAG(remove), NULL, "discard the box and its changes at the end" },
    { "served", OPTION_TEXT, FLAG(served), "FILE", "for serve and mcp: their record of the box" },
    { 0 },
};

struct invocation {
    struct run_flags flags;
    struct policy policy;
    struct run run;
    char *folder;
    const struct restart *restart; /* NULL for `run` itself */
};

static void invocation_free(struct invocation *self)
{
    policy_flags_free(&self->flags.policy);
    strlist_free(&self->flags.publish);
    strlist_free(&self->flags.workspaces);
    lent_programs_free(&self->run.programs);
    strlist_free(&self->run.hidden);
    free(self->folder);
    policy_free(&self->policy);
    handoff_free(&self->run.handoff);
}

/* The last --workspace counts, as with any option. A notice says so if another is dropped. */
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

bool load_agent_profile(const struct state *state, const char *name, struct policy *policy)
{
    struct error ignored;
    struct policy_builder builder = { state, policy, .err = &ignored };
    return policy_init(policy, &ignored) == 0 &&
           builder_add_profile(&builder, name, MAY_CONFIGURE_HOST) == 0 &&
           policy->agent.resume.count > 0;
}

/* Without its profile, an agent is not in the box, or has no key and cannot reach its model. */
static void suggest_profile(const struct run *run)
{
    const char *name = path_name(run->handoff.command.argv.items[0]);
    AUTO(policy_free) struct policy profile = { 0 };
    if (!strmap_get(&run->policy->agent.programs, name) &&
        load_agent_profile(run->state, name, &profile) && agent_is_program(&profile, name))
        say("to lend %s to the box, with its settings and its key, add `--profile %s`", name, name);
}

static int choose_folder(struct invocation *self, struct error *err)
{
    struct job_request *command = &self->run.handoff.command;
    if (self->restart) {
        command->folder = self->restart->folder;
        return 0;
    }
    command->folder = self->folder = start_folder(self->run.box);
    if (self->run.handoff.is_new || agent_is_program(&self->policy, command->argv.items[0]))
        TRY(agent_note_folder(self->run.box, command->folder, err));
    return 0;
}

static int describe_command(struct invocation *self, struct error *err)
{
    struct job_request *command = &self->run.handoff.command;
    TRY(choose_folder(self, err));
    console_describe(command);
    if (!command->terminal && self->flags.detach && self->restart && self->restart->needs_terminal)
        console_describe_terminal(command, TERMINAL_ERRORS);
    /* An input that is a terminal stays open for `attach`, and no program waits for its end. */
    if (self->flags.detach)
        command->terminal |= TERMINAL_INPUT;
    return command->env.failed ? fail_memory(err) : 0;
}

/* The server may end while a box starts, so the box gets its record and deadline here. A deadline
 * that has passed does not keep the owner from starting the box again. */
static int adopt_served_record(const char *file, struct handoff *handoff, struct error *err)
{
    AUTO_JSON *record = NULL;
    if (file) {
        TRY(json_read_file(AT_FDCWD, file, &record, err));
        TRY(json_write_file(handoff->box.fd, SERVED_RECORD, record, SURVIVES_KILL, err));
    } else if (error_is_shortage(json_read_file(handoff->box.fd, SERVED_RECORD, &record, err))) {
        return error_code(err->code);
    }
    time_t deadline = json_int_at(record, "deadline");
    if (handoff->is_new || deadline > time(NULL))
        handoff->stop_at = deadline;
    return 0;
}

/* For a run that no monitor has taken over. A new box has never run, and so holds no work. */
static int give_up(struct run *run, const struct error *why)
{
    struct error err;
    if (run->handoff.is_new && workspace_discard(run->state, run->box, &err) < 0)
        say("%s", err.text);
    if (run->handoff.start_report >= 0 &&
        fd_write_all(run->handoff.start_report, why, sizeof *why) == 0)
        return EXIT_CORDON_FAILED;
    return say_error(why, EXIT_CORDON_FAILED);
}

static int become_monitor(struct run *run)
{
    struct error err;
    run_launch(run, &err);
    return give_up(run, &err);
}

/* Nothing of the caller's is kept open, or whoever reads its output would wait for the box. */
static _Noreturn void become_background_monitor(struct run *run)
{
    const int own[] = { run->state->fd, run->box->fd, run->box->lock, run->handoff.start_report };
    fd_close_others(own, COUNT(own));
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    bool is_apart = fd_fill_standard() == 0 && setsid() >= 0 && chdir("/") == 0;
    _exit(is_apart ? become_monitor(run) : EXIT_CORDON_FAILED);
}

static int run_in_background(struct run *run, bool as_json)
{
    struct error err;
    AUTO_CLOSE int report = -1;
    pid_t monitor = fd_pipe(&report, &run->handoff.start_report) < 0 ? -1 : fork();
    if (monitor == 0)
        become_background_monitor(run);
    if (monitor < 0)
        error_set(&err, -errno, "cannot start the monitor: %m");
    close_fd(&run->handoff.start_report);
    if (monitor < 0)
        return give_up(run, &err);
    close_fd(&run->box->lock);
    if (fd_read_exactly(report, &err, sizeof err) < 0)
        return spawn_wait(monitor);
    if (err.code < 0)
        return say_error(&err, spawn_wait(monitor));
    AUTO_JSON *result = as_json ? json_pack("{s:s}", "box", run->box->name) : NULL;
    if (as_json)
        return json_print(result, &err) < 0 ? say_error(&err, EXIT_CORDON_FAILED) : 0;
    puts(run->box->name);
    return 0;
}

/* The monitor keeps nothing of the caller's but the standard streams, which it gives up when the
 * user detaches. */
static int run_on_terminal(struct run *run)
{
    struct error err;
    pid_t monitor = console_fork_front();
    if (monitor < 0 && fail(&err, monitor, "cannot start the monitor: %m"))
        return give_up(run, &err);
    if (monitor == 0) {
        fd_close_others((const int[]){ run->state->fd, run->box->fd, run->box->lock }, 3);
        _exit(become_monitor(run));
    }
    close_fd(&run->box->lock);
    int code = 0;
    if (!console_stay_in_front(monitor, &code))
        cli_say_detached(run->box);
    return code;
}

static int read_options(struct invocation *self, char **argv, struct error *err)
{
    const struct usage usage = {
        .synopsis = "cordon run [OPTIONS] [--] [COMMAND [ARG...]]",
        .summary = "Run a command in a box, on a copy of the workspace. With no command: the "
                   "profile's, else a shell.",
        .groups = { { options, &self->flags }, { policy_options, &self->flags.policy } },
        .max_operands = ANY_NUMBER,
        .command_at = 1,
    };
    struct handoff *handoff = &self->run.handoff;
    TRY(options_parse(&usage, argv, &handoff->command.argv, err));
    self->flags.workspace = choose_among(&self->flags.workspaces);
    return 0;
}

static int read_restart(struct invocation *self, struct error *err)
{
    const struct box *box = self->restart->box;
    self->flags.name = box->name;
    self->flags.detach = self->restart->detach;
    self->flags.no_publish = self->restart->no_publish;
    self->flags.policy.no_project_policy = self->restart->no_project_policy;
    if (strlist_add_all(&self->flags.publish, self->restart->publish->items) < 0)
        return fail_memory(err);
    /* Naming the workspace lets a box start from another project's folder. */
    AUTO_FREE char *real = realpath(box->workspace, NULL);
    if (real && text_equal(real, box->workspace))
        self->flags.workspace = box->workspace;
    struct strlist *argv = &self->run.handoff.command.argv;
    return strlist_add_all(argv, self->restart->argv) < 0 ? fail_memory(err) : 0;
}

static int prepare(struct invocation *self, char **argv, struct error *err)
{
    struct handoff *handoff = &self->run.handoff;
    TRY(self->restart ? read_restart(self, err) : read_options(self, argv, err));
    handoff->in_background = self->flags.detach;
    handoff->removes_box = self->flags.remove;
    TRY(state_open(&handoff->state, err));
    TRY(run_prepare_box(&self->flags, &self->run, err));
    TRY(adopt_served_record(self->flags.served, handoff, err));
    suggest_profile(&self->run);
    return describe_command(self, err);
}

static int start(char **argv, const struct restart *restart)
{
    AUTO(invocation_free) struct invocation self = { .restart = restart };
    struct run *run = &self.run;
    *run = (struct run){ HANDOFF_INIT, &run->handoff.state, &run->handoff.box, &self.policy };
    struct error err;
    say_remember(true);
    if (prepare(&self, argv, &err) < 0)
        return give_up(run, &err);
    if (run->tier->shares_kernel && isatty(STDERR_FILENO))
        say("on the %s tier, the box talks to this machine's kernel", run->tier->name);
    if (self.flags.detach)
        return run_in_background(run, restart && restart->json);
    return run->handoff.command.terminal ? run_on_terminal(run) : become_monitor(run);
}

int verb_run(char **argv)
{
    return start(argv, NULL);
}

int run_again(const struct restart *restart)
{
    return start(NULL, restart);
}
