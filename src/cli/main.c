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
    /* Boxes */
    { "run", verb_run, "run a command or an agent in a box" },
    { "exec", verb_exec, "run one more command in a running box" },
    { "attach", verb_attach, "join a running box's main command" },
    { "logs", verb_logs, "print what a box wrote" },
    { "wait", verb_wait, "wait until a box has stopped" },
    { "stop", verb_stop, "stop a box" },
    { "ps", verb_ps, "list boxes" },
    { "usage", verb_usage, "show the tokens that a box has used, and their cost" },

    /* Work as a diff */
    { "diff", verb_diff, "show what a box has changed" },
    { "apply", verb_apply, "bring a box's changes to your files, or to a branch" },
    { "undo", verb_undo, "take the last apply back" },
    { "rm", verb_rm, "remove a box" },
    { "prune", verb_prune, "remove the stopped boxes that hold no unapplied work" },
    { "restore", verb_restore, "bring a removed box back from the trash" },

    /* Policy and secrets */
    { "init", verb_init, "write a starting .cordon.yaml for this project" },
    { "trust", verb_trust, "show the project's .cordon.yaml, and put it in force" },
    { "policy", verb_policy, "show, check, learn or import a policy" },
    { "why", verb_why, "say whether a request would be allowed, and by which rule" },
    { "secret", verb_secret, "keep keys in the vault, where no box can read them" },

    /* Approvals and the record */
    { "pending", verb_pending, "list the requests that wait for an answer" },
    { "approve", verb_approve, "grant a held request" },
    { "reject", verb_reject, "refuse a held request" },
    { "grants", verb_grants, "list or revoke what was granted to this workspace" },
    { "watch", verb_watch, "show live traffic, and answer requests with one key" },
    { "audit", verb_audit, "print or verify a box's audit log" },
    { "receipt", verb_receipt, "sign a statement of what a box did, or verify one" },

    /* Checking */
    { "doctor", verb_of_verifier, "check that this machine can run each tier" },
    { "verify", verb_of_verifier, "try to get out of a box, with your own policy" },
    { "matrix", verb_of_verifier, "compare the containment of several sandboxes" },
    { "scan", verb_scan, "grade Compose, Kubernetes and other container configurations" },

    /* For programs */
    { "serve", verb_of_server, "serve boxes over HTTP, with E2B's API and a web console" },
    { "token", verb_of_server, "print a token for the server" },
    { "mcp", verb_of_server, "offer boxes as MCP tools" },

    /* Many machines */
    { "fleet", verb_fleet, "run a file of tasks on a Nomad cluster" },

    /* Cordon itself */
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
