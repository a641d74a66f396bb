/* Runs a command in a served box, from one thread. All that the command writes is hostile. */
#pragma once

#include "host/control/job.h"
#include "services/serve/boxes.h"

#define COMMAND_CHUNK (64 * KIB)

struct command {
    int connection; /* to the monitor */
    int input;
    int outputs[2];
    int last_read;     /* an index into `outputs` */
    struct buf unsent; /* input that command_next feeds, after which it closes the input */
    size_t sent;
    uint64_t deadline; /* in monotonic_milliseconds, or 0 */
    bool has_ended;
    bool timed_out;
    int exit_code;
    struct error why; /* its text is empty unless Cordon chose the exit code */
};

#define COMMAND_INIT \
    ((struct command){ .connection = -1, .input = -1, .outputs = { -1, -1 }, .last_read = 1 })
#define AUTO_COMMAND AUTO(command_close)

/* The job gets the variables in the box's record. VARIABLES, which may be NULL, override them. */
int command_start(const struct served *served, struct job_request *job, json_t *variables,
                  struct command *command, struct error *err);
/* Kills the command if it is still running. */
void command_close(struct command *command);
/* Takes INPUT, which may be NULL, as the command's whole standard input. */
void command_feed(struct command *command, struct buf *input);
/* After MILLISECONDS the command is killed, and its exit code is 124. 0 removes the limit. */
void command_limit(struct command *command, uint64_t milliseconds);

enum command_event {
    COMMAND_QUIET, /* for about a second */
    COMMAND_OUTPUT = STDOUT_FILENO,
    COMMAND_ERRORS = STDERR_FILENO,
    COMMAND_ENDED,
};

/* Appends what the command wrote to one of its streams, if anything, to CHUNK. */
enum command_event command_next(struct command *command, struct buf *chunk);
/* Reads until the command ends. Gives true if some output did not fit, and was dropped. */
bool command_collect(struct command *command, struct buf *output, struct buf *errors);
