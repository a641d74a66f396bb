/* Copies WebAssembly's binary form, while making room for one more function among its numbers. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/reader.h"

/* Whatever is malformed or unknown marks `in` as failed. */
struct wasm_copy {
    struct reader in;
    struct buf *out;
    uint64_t inserted; /* the new function's number */
};

uint64_t wasm_read_number(struct reader *in);
void wasm_put_number(struct buf *out, uint64_t number);
/* The new number of an old function. */
uint64_t wasm_moved(const struct wasm_copy *copy, uint64_t function);

/* Both give what they copied. */
uint64_t wasm_copy_number(struct wasm_copy *copy);
const void *wasm_copy_bytes(struct wasm_copy *copy, size_t len);
/* Copies one thing for each letter of SHAPE, or a list of them for a capital: a `n`umber, a `p`air
 * of them, a `f`unction's, a `b`yte, a `w`ord of four, `l`imits, a `m`emory operand, a `c`atch
 * clause, or instructions up to an `e`nd. */
void wasm_copy_shape(struct wasm_copy *copy, const char *shape);
