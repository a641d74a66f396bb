/* A command in a served box, followed by one thread. All that it writes is hostile. */
#pragma once

#include "host/control/job.h"
#include "services/serve/exchange.h"

#define COMMAND_CHUNK (64 * KIB)

struct command {
    int connection; /* to the monitor */
    int input;
    int outputs[2];
    int turn;          /* which of them was read last */
    struct buf unsent; /* input that command_next feeds, after which it closes the input */
    size_t sent;
    bool feeds;
    uint64_t deadline; /* in monotonic_milliseconds, or 0 */
    bool has_ended;
    bool timed_out;
    int exit_code;
    struct error why; /* its text is empty unless Cordon chose the exit code */
};

#define COMMAND_INIT \
    ((struct command){ .connection = -1, .input = -1, .outputs = { -1, -1 }, .turn = 1 })
#define AUTO_COMMAND AUTO(command_close)

/* The job gets the box's variables from its record, and VARIABLES, which may be NULL, over them. */
int command_start(const struct served *served, struct job_request *job, json_t *variables,
                  struct command *command, struct error *err);
/* Kills it if it is still running. */
void command_close(struct command *command);
/* Takes COMMAND, and streams a reply from it: NEXT gets the command as its state. */
int reply_command(struct exchange *exchange, const char *type, struct command *command,
                  stream_next *next, struct buf *opening, struct error *err);
/* Takes INPUT, which may be NULL, as all of its standard input. */
void command_feed(struct command *command, struct buf *input);
/* After that long it is killed, and its exit code is 124. */
void command_limit(struct command *command, uint64_t milliseconds);

enum command_event {
    COMMAND_QUIET, /* for about a second */
    COMMAND_OUTPUT = STDOUT_FILENO,
    COMMAND_ERRORS = STDERR_FILENO,
    COMMAND_ENDED,
};

/* Appends what the command wrote to one of its streams, if anything, to CHUNK. */
enum command_event command_next(struct command *command, struct buf *chunk);
/* Follows it to its end. Gives true if some did not fit in the buffers, and was dropped. */
bool command_collect(struct command *command, struct buf *output, struct buf *errors);
