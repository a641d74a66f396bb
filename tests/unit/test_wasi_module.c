/* The new entry point that a WASI module gets. */
#include "box/wasm/wasi_module.h"
#include "unit.h"

#include <string.h>

#define ADDED_TYPES "\x60\x02\x7f\x7f\x01\x7f\x60\0\0"
#define IMPORT "\x16wasi_snapshot_preview1"

/* One import, and one function, which is in a table, is exported, and calls both. Its constant has
 * the bytes of a call. */
static const char module[] =
    WASM_MAGIC "\x01\x04\x01\x60\0\0"
               "\x02\x1c\x01" IMPORT "\x01x\0\0"
               "\x03\x02\x01\0"
               "\x07\x0a\x01\x06_start\0\x01"
               "\x09\x08\x01\0\x41\0\x0b\x02\0\x01"
               "\x0a\x0e\x01\x0c\0\x10\0\x43\x10\x01\x10\x01\x1a\x10\x01\x0b"
               "\0\x02\x01n";
static const char adapted[] =
    WASM_MAGIC "\x01\x0d\x03\x60\0\0" ADDED_TYPES "\x02\x41\x02" IMPORT "\x01x\0\0" IMPORT "\x0b"
               "fd_renumber\0\x01"
               "\x03\x03\x02\0\x02"
               "\x07\x0a\x01\x06_start\0\x03"
               "\x09\x08\x01\0\x41\0\x0b\x02\0\x02"
               "\x0a\x21\x02\x0c\0\x10\0\x43\x10\x01\x10\x01\x1a\x10\x02\x0b"
               "\x12\0\x41\x04\x41\x06\x10\x01\x1a\x41\x05\x41\x04\x10\x01\x1a\x10\x02\x0b";

static void functions_move_and_nothing_else_does(void **state)
{
    AUTO_BUF struct buf out = { 0 };
    assert_int_equal(wasi_module_adapt(module, sizeof module - 1, &out), 0);
    assert_int_equal(out.len, sizeof adapted - 1);
    assert_memory_equal(out.data, adapted, out.len);
}

static void any_changed_byte_gives_a_module_or_a_refusal(void **state)
{
    for (size_t at = 0; at < sizeof module - 1; at++) {
        for (int value = 0; value < 256; value++) {
            char changed[sizeof module - 1];
            memcpy(changed, module, sizeof changed);
            changed[at] = (char)value;
            AUTO_BUF struct buf out = { 0 };
            int result = wasi_module_adapt(changed, sizeof changed, &out);
            assert_true(result == -EBADMSG || (result == 0 && out.len > WASM_MAGIC_SIZE));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_move_and_nothing_else_does),
        cmocka_unit_test(any_changed_byte_gives_a_module_or_a_refusal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
