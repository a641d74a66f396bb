/* The chain of MACs that links a log's records, shared by the writer and the verifier. The format
 * is in docs/internals/formats.md. */
#pragma once

#include "host/vault/master_key.h"
#include "lib/base/buf.h"

#include <stdio.h>
#include <sys/types.h>

#define AUDIT_FOLDER "audit"
#define AUDIT_FORMAT 1
#define AUDIT_MAC_LENGTH 64

struct audit_name {
    char text[32];
};

/* "ID.jsonl" and "ID.head". */
struct audit_name audit_log_name(const char *id);
struct audit_name audit_head_name(const char *id);

/* True of the keys that every record has, which no event may use for a field. */
bool audit_key_is_reserved(const char *key);

/* Where a log ends. All zero for an empty one. */
struct chain_end {
    uint64_t seq;
    uint64_t size;
    char mac[AUDIT_MAC_LENGTH + 1];
};

struct chain {
    uint8_t key[KEY_BYTES];
    struct chain_end end;
};

int chain_begin(const struct state *state, const char *id, struct chain *chain, struct error *err);
void chain_wipe(struct chain *chain);

/* Adds the MAC to LINE, a JSON object without its closing brace. NEXT gets the log's new end. */
int chain_seal(const struct chain *chain, struct buf *line, struct chain_end *next);
/* If LINE, with its newline, is the valid next record, moves the end past it and gives true. */
bool chain_advance(struct chain *chain, const char *line, size_t len);
/* True if LINE is only the start of the next record, as a writer leaves it when it is killed. */
bool chain_is_torn(const struct chain *chain, const char *line, size_t len);

/* The head file says where the log ends, so that a truncated log is detected. */
int chain_write_head(const struct chain *chain, int fd);
/* -EBADMSG if it is damaged or another log's; -ENOTSUP if it is of a newer format. */
int chain_read_head(const struct chain *chain, int fd, struct chain_end *head);

/* A stream over a copy of FD, from OFFSET on; NULL, with errno, on failure. */
FILE *chain_lines(int fd, uint64_t offset);
void chain_lines_close(FILE **lines);
