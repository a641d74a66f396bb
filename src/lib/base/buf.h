/* A growing buffer. It has a limit, is always followed by a NUL, and is wiped when it moves or is
 * freed. A failure is remembered, so a series of appends needs only one check of `failed`. */
#pragma once

#include "lib/base/cleanup.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define BUF_DEFAULT_LIMIT (16 * MIB)

struct buf {
    char *data;
    size_t len;
    size_t capacity;
    size_t limit; /* 0 means BUF_DEFAULT_LIMIT */
    int failed;   /* 0, -ENOMEM, or -EMSGSIZE at the limit */
};

#define AUTO_BUF AUTO(buf_free)

void buf_free(struct buf *buf);
/* Empties the buffer and forgets a failure. */
void buf_reset(struct buf *buf);
/* Room for LEN more bytes, or NULL. Call buf_commit with the number of bytes written there. */
char *buf_reserve(struct buf *buf, size_t len);
void buf_commit(struct buf *buf, size_t len);
/* Drops LEN bytes from the front. */
void buf_consume(struct buf *buf, size_t len);
/* The content as a string: "" when empty. */
const char *buf_text(const struct buf *buf);
/* The content as a string that the caller frees, or NULL after a failure. */
char *buf_take(struct buf *buf);

int buf_add(struct buf *buf, const void *bytes, size_t len);
int buf_add_text(struct buf *buf, const char *text);
int buf_printf(struct buf *buf, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Fields of a message, in network order; lib/base/reader.h reads them back. */
int buf_put_u8(struct buf *buf, uint8_t value);
int buf_put_u16(struct buf *buf, uint16_t value);
int buf_put_u32(struct buf *buf, uint32_t value);
int buf_put_u64(struct buf *buf, uint64_t value);
int buf_put_blob(struct buf *buf, const void *bytes, size_t len);
/* NULL is put as "". */
int buf_put_string(struct buf *buf, const char *text);
