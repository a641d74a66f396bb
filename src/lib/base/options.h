/* Parsing command lines from tables, which also give --help and the "did you mean" hints. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strlist.h"

#include <stddef.h>

/* Exit codes that the verbs share. */
enum {
    EXIT_REFUSED = 1,
    EXIT_USAGE = 2,
    EXIT_TIME_LIMIT = 124,
    EXIT_CORDON_FAILED = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_KILLED = 137,
    EXIT_BAD_SYSTEM_CALL = 159,
};

enum option_kind {
    OPTION_FLAG,   /* bool */
    OPTION_TEXT,   /* const char *; the last one given wins */
    OPTION_LIST,   /* struct strlist */
    OPTION_TAGGED, /* struct strlist of "NAME=VALUE", so several options can keep one order */
};

/* A table ends with { 0 }. */
struct option_spec {
    const char *name; /* without its dashes */
    enum option_kind kind;
    size_t offset;           /* of the field that gets the value */
    const char *placeholder; /* for its value in --help */
    const char *help;
    char letter; /* a short form, or 0 */
};

struct option_group {
    const struct option_spec *options;
    void *fields;
};

/* A table that has only --json. Its group's `fields` is a bool. */
extern const struct option_spec json_option[];

#define ANY_NUMBER SIZE_MAX

struct usage {
    const char *synopsis; /* "cordon rm BOX [--force]" */
    const char *summary;
    struct option_group groups[3];
    size_t min_operands;
    size_t max_operands;
    /* If not 0: this operand, counted from 1, starts a command, and options end there. */
    size_t command_at;
    struct strlist *paths; /* if not NULL, it receives the words after "--" */
};

/* Reads ARGV from its second word on. --help prints the usage and exits with 0. */
int options_parse(const struct usage *usage, char *const *argv, struct strlist *operands,
                  struct error *err);

/* A verb, or a verb's subcommand. A table ends with { 0 }. */
struct verb {
    const char *name;
    int (*run)(char **argv); /* argv[0] is the verb; gives the exit code */
    const char *summary;
    const char *heading; /* in --help, of the group that starts with this verb; or NULL */
};

/* Runs the verb that ARGV[1] names. PREFIX is what was typed before it: "cordon secret". Gives
 * its exit code, or EXIT_CORDON_FAILED if some of what it printed could not be written. If the verb
 * was given --json, and fails with nothing printed, this prints the error as JSON. */
int verbs_dispatch(const char *prefix, const struct verb *verbs, char **argv);

/* With this before the verb, `cordon` also writes a failure to ERROR_REPORT_FD, as the JSON that
 * --json prints. It is for `serve`, which needs the reason whatever the verb has printed. */
#define ERROR_REPORT_OPTION "--report-error"
#define ERROR_REPORT_FD 5
void verbs_write_error(int fd, int exit_code);
