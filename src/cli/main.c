/* The table of `cordon`'s verbs. */
#include "cli/call.h"
#include "cli/verbs.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "lib/confine/identity.h"

#include <signal.h>
#include <stdio.h>

static int print_version(struct call *call, struct error *err)
{
    puts(call->json ? "{\"version\":\"" CORDON_VERSION "\"}" : "cordon " CORDON_VERSION);
    return 0;
}

static int verb_version(char **argv)
{
    struct call call = { print_version, NEEDS_NOTHING };
    const struct usage usage = {
        .synopsis = "cordon version [--json]",
        .summary = "Print Cordon's version.",
        .groups = { { json_option, &call.json } },
    };
    return call_perform(&call, &usage, argv);
}

static const struct verb verbs[] = {
    { "run", verb_run, "run a command or an agent in a box", "Everyday work" },
    { "resume", verb_resume, "start a box again, in its agent's last conversation" },
    { "ps", verb_ps, "list boxes" },
    { "show", verb_show, "show on one screen what a box did" },
    { "diff", verb_diff, "show what a box has changed" },
    { "apply", verb_apply, "bring a box's changes to your files, or to a branch" },
    { "undo", verb_undo, "take the last apply back" },
    { "rm", verb_rm, "remove a box" },

    { "attach", verb_attach, "join a running box's main command", "Steering a box" },
    { "exec", verb_exec, "run one more command in a running box" },
    { "logs", verb_logs, "print what a box wrote" },
    { "allow", verb_allow, "let a running box reach one more host" },
    { "port", verb_port, "publish a port of a running box" },
    { "cp", verb_cp, "copy files into or out of a box" },
    { "wait", verb_wait, "wait until a box has stopped" },
    { "stop", verb_stop, "stop a box" },

    { "sync", verb_sync, "bring your later commits and edits into a box", "Work over days" },
    { "checkpoint", verb_checkpoint, "save the state of a box's work" },
    { "history", verb_history, "list a box's checkpoints" },
    { "rewind", verb_rewind, "put a box's work back to a checkpoint" },
    { "fork", verb_fork, "make a new box from a box" },
    { "compare", verb_compare, "compare the work of several boxes" },
    { "usage", verb_usage, "show the tokens that a box has used, and their cost" },
    { "prune", verb_prune, "remove the stopped boxes that hold no unapplied work" },
    { "restore", verb_restore, "bring a removed box back from the trash" },

    { "init", verb_init, "write a starting .cordon.yaml for this project", "Policy and secrets" },
    { "trust", verb_trust, "show the project's .cordon.yaml, and put it in force" },
    { "prepare", verb_prepare, "run the policy's set-up now, for later boxes" },
    { "policy", verb_policy, "show, check, learn or import a policy" },
    { "why", verb_why, "say whether a request would be allowed, and by which rule" },
    { "secret", verb_secret, "keep keys in the vault, where no box can read them" },

    { "pending", verb_pending, "list the requests that wait for an answer",
      "Approvals and the record" },
    { "approve", verb_approve, "grant a held request" },
    { "reject", verb_reject, "refuse a held request" },
    { "grants", verb_grants, "list or revoke what was granted to this workspace" },
    { "watch", verb_watch, "show live traffic, and answer requests with one key" },
    { "audit", verb_audit, "print or verify a box's audit log" },
    { "receipt", verb_receipt, "sign a statement of what a box did, or verify one" },

    { "doctor", verb_of_verifier, "check that this machine can run each tier", "Checking" },
    { "verify", verb_of_verifier, "try to get out of a box, with your own policy" },
    { "matrix", verb_of_verifier, "compare the containment of several sandboxes" },
    { "scan", verb_scan, "grade Compose, Kubernetes and other container configurations" },

    { "serve", verb_of_server, "serve boxes over HTTP, with E2B's API and a web console",
      "For programs and many machines" },
    { "token", verb_of_server, "print a token for the server" },
    { "mcp", verb_of_server, "offer boxes as MCP tools" },
    { "fleet", verb_fleet, "run a file of tasks on a Nomad cluster" },
    { "version", verb_version, "print the version" },
    { 0 },
};

int main(int argc, char **argv)
{
    if (argc < 1 || fd_fill_standard() < 0)
        return EXIT_CORDON_FAILED;
    /* An ignored SIGCHLD is inherited, and would make waiting for a child fail. */
    signal(SIGCHLD, SIG_DFL);
    fd_raise_limit();
    identity_leave_namespace_root();
    if (argv[1] && text_equal(argv[1], "--version"))
        argv[1] = (char *)"version";
    bool reports_error = argv[1] && text_equal(argv[1], ERROR_REPORT_OPTION);
    int exit_code = verbs_dispatch("cordon", verbs, argv + reports_error);
    if (reports_error)
        verbs_write_error(ERROR_REPORT_FD, exit_code);
    return exit_code;
}
