/* One call of a verb, and the steps that the verbs share: parsing the command line, opening what
 * the verb needs, and turning a failure into a message and an exit code. */
#pragma once

#include "host/audit/audit_read.h"
#include "lib/base/options.h"

/* What is opened before the verb runs. All but NEEDS_NOTHING include the state folder. */
enum needs {
    NEEDS_STATE,
    NEEDS_NOTHING,
    NEEDS_KEYS,      /* first protects this process's memory */
    NEEDS_BOX,       /* `box`, by cli_find_box */
    NEEDS_LOG,       /* `owner` and `box`, by cli_find_log */
    NEEDS_WORKSPACE, /* `workspace`; a failure here exits with EXIT_USAGE */
};

struct call {
    /* Gives the exit code, or a negative errno, whose message is then printed. */
    int (*run)(struct call *call, struct error *err);
    enum needs needs;
    void *flags; /* the verb's own options */
    /* Optional: checks the options before anything is opened. A failure exits with EXIT_USAGE. */
    int (*check)(struct call *call, struct error *err);
    int failure_code; /* the exit code if `run` fails; 0 stands for EXIT_REFUSED. -EDOM
                         always gives EXIT_USAGE */

    /* The rest is filled in for `run`. */
    bool json;
    const char *workspace_flag;
    struct strlist operands;
    struct state state;
    struct box box;
    struct audit_owner owner;
    char *workspace; /* with links resolved */
};

/* Runs all the steps, closes what they opened, and gives the exit code. */
int call_perform(struct call *call, const struct usage *usage, char **argv);

/* Adds a record to the log of the call's box. Takes FIELDS. */
int cli_record(const struct call *call, const char *event, json_t *fields, struct error *err);
/* As json_print, with more of Jansson's FLAGS, and with dollars as people write them. */
int cli_print_json(const json_t *value, size_t flags, struct error *err);

/* The first operand is a name or an id prefix. With none, this is the newest box of the current
 * workspace. -ENOENT if there is no such box. */
int cli_find_box(const struct state *state, const struct strlist *operands, struct box *box,
                 struct error *err);
/* As cli_find_box, into the call's box, but refuses a tier that has no network. */
int cli_find_networked_box(struct call *call, const struct strlist *operands, struct error *err);
/* For a box that the user did not name: says which it is, if they may have meant another. */
void cli_explain_choice(const struct state *state, const struct box *chosen);
/* As cli_find_box, but also searches the logs of removed boxes. For a removed box, BOX is left
 * closed (its fd is -1). */
int cli_find_log(const struct state *state, const struct strlist *operands, struct box *box,
                 struct audit_owner *owner, struct error *err);
