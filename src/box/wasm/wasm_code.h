/* Copies WebAssembly's binary form, renumbering the functions to make room for a new one. */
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
uint64_t wasm_new_index(const struct wasm_copy *copy, uint64_t function);

/* Both give what they copied. */
uint64_t wasm_copy_number(struct wasm_copy *copy);
const void *wasm_copy_bytes(struct wasm_copy *copy, size_t len);
/* Copies one item for each letter of SHAPE, or a counted list of them for a capital letter: n =
 * number, p = pair of numbers, f = function number, b = byte, w = four bytes, l = limits, m =
 * memory operand, c = catch clause, e = instructions up to `end`. */
void wasm_copy_shape(struct wasm_copy *copy, const char *shape);
