/* Bounds-checked reading of untrusted bytes. A read past the end, or of a malformed field, marks
 * the reader as failed and gives zero or "", so a series of reads needs only reader_finish. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct reader {
    const uint8_t *next;
    size_t left;
    bool failed;
};

struct reader reader_of(const void *bytes, size_t len);
/* 0 if every read succeeded and nothing is left over, else -EBADMSG. */
int reader_finish(const struct reader *reader);

/* Returned pointers point into the reader's bytes. Only reader_bytes gives NULL on failure. */
const void *reader_bytes(struct reader *reader, size_t len);
uint8_t reader_u8(struct reader *reader);
uint16_t reader_u16(struct reader *reader);
uint32_t reader_u32(struct reader *reader);
uint64_t reader_u64(struct reader *reader);
const void *reader_blob(struct reader *reader, size_t *len);
/* At most MAX characters, none of them NUL. */
const char *reader_string(struct reader *reader, size_t max);
