/* A box's audit log, audit/ID.jsonl in the state folder: one record a line, keyed and chained. */
#pragma once

#include "host/audit/audit_chain.h"
#include "host/state/box.h"

enum audit_source {
    SOURCE_HOST,
    SOURCE_BOX, /* reported by the box, and so not to be trusted */
};

struct audit;

/* Several processes may have one log open: the monitor, and an `apply` beside it. */
int audit_open(const struct state *state, const struct box *box, struct audit **audit,
               struct error *err);
void audit_close(struct audit **audit);

/* Takes ownership of FIELDS, an object; NULL, as from a failed json_pack, is an error. The record
 * is in the file when this returns. If this fails, the caller must not do what it was recording. A
 * run begins with the event "start" and ends with "stop". No field may hold a secret, a body or a
 * query string. */
int audit_record(struct audit *audit, const char *event, enum audit_source source, json_t *fields,
                 struct error *err);

struct audit_time {
    char text[40];
};

/* The current time, in the format of records: "2026-01-31T12:00:00.000Z". */
struct audit_time audit_time_now(void);
/* Where the log ended when it was opened, or at the last record written through AUDIT. */
struct chain_end audit_end(const struct audit *audit);
/* The size of the log in bytes. */
uint64_t audit_own_size(const struct audit *audit);
