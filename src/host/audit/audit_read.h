/* Reading and verifying audit logs, which stay when their boxes have been removed. */
#pragma once

#include "host/audit/audit_chain.h"
#include "host/state/box.h"

/* The box that a log belongs to. */
struct audit_owner {
    char id[BOX_ID_LENGTH + 1];
    char name[BOX_NAME_MAX + 1];
};

/* Finds a log by its own first record: the newest whose box had the name or id prefix WORD or, if
 * WORD is NULL, worked on WORKSPACE. -ENOENT, with ERR untouched, if there is none. */
int audit_find(const struct state *state, const char *word, const char *workspace,
               struct audit_owner *owner, struct error *err);

/* The ids of the boxes that have a log, in no order. */
int audit_list(const struct state *state, struct strlist *ids, struct error *err);
/* The size of a log, or 0 if it is not there. */
uint64_t audit_size(const struct state *state, const char *id);
/* When a log last grew, in nanoseconds since 1970, or 0 if it is not there. */
int64_t audit_written_at(const struct state *state, const char *id);

/* Reads records without verifying them. It can go on after the end, as the log grows. */
struct audit_reader {
    FILE *lines;
    char *line;
    size_t capacity;
    uint64_t line_number;
};

/* -ENOENT if the box has no log. */
int audit_reader_open(const struct state *state, const char *id, struct audit_reader *reader,
                      struct error *err);
void audit_reader_close(struct audit_reader *reader);
/* Gives 1 and a record, or 0 at the end. After -EBADMSG, for a line that is no record, the next
 * line can be read. */
int audit_reader_next(struct audit_reader *reader, json_t **record, struct error *err);

struct audit_verdict {
    struct chain_end end;
    uint64_t runs;
    uint64_t unclosed_runs; /* with a "start" and no "stop" */
    bool last_run_open;
    bool torn; /* a killed writer left a partial record after the end */
};

/* True if the box's last run recorded its end. */
static inline bool audit_is_closed(const struct audit_verdict *verdict)
{
    return verdict->runs > 0 && !verdict->last_run_open;
}

/* {"records","head","closed","runs","unclosed_runs"} */
json_t *audit_verdict_describe(const struct audit_verdict *verdict);

typedef int audit_visitor(void *context, json_t *record, struct error *err);

/* -EBADMSG, naming the line, for a changed, missing or reordered record, or a cut tail. VISIT,
 * which may be NULL, gets each record once it has been verified. */
int audit_verify(const struct state *state, const char *id, audit_visitor *visit, void *context,
                 struct audit_verdict *verdict, struct error *err);

bool record_is(const json_t *record, const char *event);
