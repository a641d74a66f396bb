#include "box/wasm/wasm_code.h"

#include <ctype.h>

#define NUMBER_BYTES_MAX 10
#define END 0x0b
#define FIRST_PREFIX 0xfc
#define HAS_MAXIMUM 0x01
#define NAMES_MEMORY 0x40

/* The operands of WebAssembly 2.0, and of tail calls, exceptions, threads and relaxed SIMD. The
 * first row that matches counts. */
static const struct {
    uint8_t prefix;
    uint16_t first, last;
    const char *shape;
} instructions[] = {
    { 0, 0x45, 0xc4, "" },    { 0, 0x20, 0x26, "n" },  { 0, 0x28, 0x3e, "m" },
    { 0, 0x3f, 0x42, "n" },   { 0, 0x00, 0x01, "" },   { 0, 0x05, 0x05, "" },
    { 0, 0x02, 0x09, "n" },   { 0, 0x0a, 0x0b, "" },   { 0, 0x0c, 0x0d, "n" },
    { 0, 0x0e, 0x0e, "Nn" },  { 0, 0x0f, 0x0f, "" },   { 0, 0x10, 0x10, "f" },
    { 0, 0x12, 0x12, "f" },   { 0, 0x11, 0x13, "p" },  { 0, 0x18, 0x18, "n" },
    { 0, 0x19, 0x1b, "" },    { 0, 0x1c, 0x1c, "N" },  { 0, 0x1f, 0x1f, "nC" },
    { 0, 0x43, 0x43, "w" },   { 0, 0x44, 0x44, "ww" }, { 0, 0xd0, 0xd0, "n" },
    { 0, 0xd1, 0xd1, "" },    { 0, 0xd2, 0xd2, "f" },  { 0xfc, 0, 7, "" },
    { 0xfc, 8, 8, "p" },      { 0xfc, 10, 10, "p" },   { 0xfc, 12, 12, "p" },
    { 0xfc, 14, 14, "p" },    { 0xfc, 9, 17, "n" },    { 0xfd, 0, 11, "m" },
    { 0xfd, 12, 13, "wwww" }, { 0xfd, 21, 34, "b" },   { 0xfd, 84, 91, "mb" },
    { 0xfd, 92, 93, "m" },    { 0xfd, 14, 275, "" },   { 0xfe, 3, 3, "b" },
    { 0xfe, 0, 0x4e, "m" },
};

uint64_t wasm_read_number(struct reader *in)
{
    uint64_t number = 0;
    for (unsigned i = 0; i < NUMBER_BYTES_MAX; i++) {
        uint8_t byte = reader_u8(in);
        number |= (uint64_t)(byte & 0x7f) << 7 * i;
        if (byte < 0x80)
            return number;
    }
    in->failed = true;
    return 0;
}

void wasm_put_number(struct buf *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        buf_put_u8(out, (uint8_t)(number | 0x80));
    buf_put_u8(out, (uint8_t)number);
}

uint64_t wasm_new_index(const struct wasm_copy *copy, uint64_t function)
{
    return function + (function >= copy->inserted);
}

/* Copies the bytes unchanged, because the number may be signed. */
uint64_t wasm_copy_number(struct wasm_copy *copy)
{
    struct reader ahead = copy->in;
    uint64_t number = wasm_read_number(&ahead);
    wasm_copy_bytes(copy, copy->in.left - ahead.left);
    copy->in.failed |= ahead.failed;
    return number;
}

const void *wasm_copy_bytes(struct wasm_copy *copy, size_t len)
{
    const void *bytes = reader_bytes(&copy->in, len);
    if (bytes)
        buf_add(copy->out, bytes, len);
    return bytes;
}

static void copy_to_end(struct wasm_copy *copy)
{
    for (uint8_t first = 0; first != END && !copy->in.failed;) {
        buf_put_u8(copy->out, first = reader_u8(&copy->in));
        uint8_t prefix = first >= FIRST_PREFIX ? first : 0;
        uint64_t code = prefix ? wasm_copy_number(copy) : first;
        size_t row = 0;
        while (row < COUNT(instructions) &&
               (instructions[row].prefix != prefix || code < instructions[row].first ||
                code > instructions[row].last))
            row++;
        copy->in.failed |= row == COUNT(instructions);
        wasm_copy_shape(copy, copy->in.failed ? "" : instructions[row].shape);
    }
}

static void copy_one(struct wasm_copy *copy, int letter)
{
    if (letter == 'f') {
        wasm_put_number(copy->out, wasm_new_index(copy, wasm_read_number(&copy->in)));
    } else if (letter == 'e') {
        copy_to_end(copy);
    } else if (letter == 'b' || letter == 'w') {
        wasm_copy_bytes(copy, letter == 'b' ? 1 : 4);
    } else {
        uint64_t first = wasm_copy_number(copy);
        bool has_third = (letter == 'l' && first & HAS_MAXIMUM) ||
                         (letter == 'm' && first & NAMES_MEMORY) || (letter == 'c' && first < 2);
        for (int more = (letter != 'n') + has_third; more > 0; more--)
            wasm_copy_number(copy);
    }
}

void wasm_copy_shape(struct wasm_copy *copy, const char *shape)
{
    for (; *shape; shape++)
        for (uint64_t left = isupper(*shape) ? wasm_copy_number(copy) : 1;
             left > 0 && !copy->in.failed; left--)
            copy_one(copy, tolower(*shape));
}
