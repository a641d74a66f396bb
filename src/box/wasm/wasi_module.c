#include "box/wasm/wasi_module.h"

#include "box/wasm/wasm_code.h"
#include "lib/base/error.h"

#include <string.h>

#define IMPORT_MODULE "wasi_snapshot_preview1"
#define IMPORT_NAME "fd_renumber"

enum section_id {
    SECTION_CUSTOM,
    SECTION_TYPE,
    SECTION_IMPORT,
    SECTION_FUNCTION,
    SECTION_GLOBAL = 6,
    SECTION_EXPORT,
    SECTION_START,
    SECTION_ELEMENT,
    SECTION_CODE,
    SECTIONS_KNOWN,
};

/* What the earlier sections tell the later ones. */
struct adaptation {
    struct wasm_copy copy;
    uint64_t types;
    uint64_t functions;
    uint64_t old_entry;
    bool uses_preview_1;
    bool uses_wasix;
    bool has_entry;
};

static bool copy_name_and_compare(struct wasm_copy *copy, const char *start, bool whole)
{
    uint64_t len = wasm_copy_number(copy);
    const char *name = wasm_copy_bytes(copy, len);
    return name && (whole ? len == strlen(start) : len >= strlen(start)) &&
           memcmp(name, start, strlen(start)) == 0;
}

/* Copies a list's count, increased by MORE, and gives the old count. */
static uint64_t grow_list(struct wasm_copy *copy, unsigned more)
{
    uint64_t count = wasm_read_number(&copy->in);
    wasm_put_number(copy->out, count + more);
    return count;
}

static void adapt_types(struct adaptation *self, struct wasm_copy *copy)
{
    /* (i32, i32) -> i32 for the import, and () -> () for the entry point. */
    static const uint8_t added[] = { 0x60, 2, 0x7f, 0x7f, 1, 0x7f, 0x60, 0, 0 };
    self->types = grow_list(copy, 2);
    for (uint64_t left = self->types; left > 0 && !copy->in.failed; left--) {
        copy->in.failed |= wasm_copy_number(copy) != added[0];
        wasm_copy_shape(copy, "NN");
    }
    buf_add(copy->out, added, sizeof added);
}

static void adapt_imports(struct adaptation *self, struct wasm_copy *copy)
{
    /* A function, a table, a memory, a global and a tag. */
    static const char *const shapes[] = { "n", "nl", "l", "nn", "nn" };
    for (uint64_t left = grow_list(copy, 1); left > 0 && !copy->in.failed; left--) {
        struct wasm_copy again = { copy->in, &(struct buf){ .failed = -EMSGSIZE } };
        self->uses_wasix |= copy_name_and_compare(&again, "wasix", false);
        self->uses_preview_1 |= copy_name_and_compare(copy, IMPORT_MODULE, true);
        wasm_copy_bytes(copy, wasm_copy_number(copy));
        uint64_t kind = wasm_copy_number(copy);
        copy->in.failed |= kind >= COUNT(shapes);
        wasm_copy_shape(copy, copy->in.failed ? "" : shapes[kind]);
        copy->inserted += kind == 0;
    }
    buf_printf(copy->out, "%c%s%c%s%c", (int)strlen(IMPORT_MODULE), IMPORT_MODULE,
               (int)strlen(IMPORT_NAME), IMPORT_NAME, 0);
    wasm_put_number(copy->out, self->types);
}

static void adapt_functions(struct adaptation *self, struct wasm_copy *copy)
{
    self->functions = grow_list(copy, 1);
    wasm_copy_bytes(copy, copy->in.left);
    wasm_put_number(copy->out, self->types + 1);
}

static void adapt_globals(struct adaptation *self, struct wasm_copy *copy)
{
    for (uint64_t left = wasm_copy_number(copy); left > 0 && !copy->in.failed; left--)
        wasm_copy_shape(copy, "nne");
}

static void adapt_exports(struct adaptation *self, struct wasm_copy *copy)
{
    for (uint64_t left = wasm_copy_number(copy); left > 0 && !copy->in.failed; left--) {
        bool is_entry = copy_name_and_compare(copy, "_start", true);
        bool is_function = wasm_copy_number(copy) == 0;
        if (is_entry && is_function) {
            self->has_entry = true;
            self->old_entry = wasm_new_index(copy, wasm_read_number(&copy->in));
            wasm_put_number(copy->out, copy->inserted + 1 + self->functions);
        } else {
            wasm_copy_shape(copy, is_function ? "f" : "n");
        }
    }
}

static void adapt_start(struct adaptation *self, struct wasm_copy *copy)
{
    wasm_copy_shape(copy, "f");
}

static void adapt_elements(struct adaptation *self, struct wasm_copy *copy)
{
    static const char *const shapes[] = { "eF", "nF", "nenF", "nF", "eE", "nE", "nenE", "nE" };
    for (uint64_t left = wasm_copy_number(copy); left > 0 && !copy->in.failed; left--) {
        uint64_t form = wasm_copy_number(copy);
        copy->in.failed |= form >= COUNT(shapes);
        wasm_copy_shape(copy, copy->in.failed ? "" : shapes[form]);
    }
}

/* Takes BODY's content. */
static void put_sized(struct buf *out, struct buf *body)
{
    wasm_put_number(out, body->len);
    buf_add(out, buf_text(body), body->len);
    out->failed = out->failed ?: body->failed;
    buf_reset(body);
}

static void put_entry_point(const struct adaptation *self, struct buf *body)
{
    enum {
        END = 0x0b,
        CALL = 0x10,
        DROP = 0x1a,
        I32_CONST = 0x41
    };
    /* Wasmer opens descriptors 3 and 5 on its root, and 4 on ".". It deadlocks at a link directly
     * inside any of those three, so "." moves to 6, and the root takes over 4. */
    static const uint8_t copies[][2] = { { 4, 6 }, { 5, 4 } };
    buf_put_u8(body, 0); /* no locals */
    for (size_t i = 0; i < COUNT(copies); i++) {
        const uint8_t call[] = { I32_CONST, copies[i][0], I32_CONST, copies[i][1], CALL };
        buf_add(body, call, sizeof call);
        wasm_put_number(body, self->copy.inserted);
        buf_put_u8(body, DROP);
    }
    buf_put_u8(body, CALL);
    wasm_put_number(body, self->old_entry);
    buf_put_u8(body, END);
}

static void adapt_code(struct adaptation *self, struct wasm_copy *copy)
{
    AUTO_BUF struct buf body = { .limit = copy->out->limit };
    for (uint64_t left = grow_list(copy, 1); left > 0 && !copy->in.failed; left--) {
        uint64_t len = wasm_read_number(&copy->in);
        const void *bytes = reader_bytes(&copy->in, len);
        struct wasm_copy one = { reader_of(bytes, bytes ? len : 0), &body, copy->inserted };
        wasm_copy_shape(&one, "P");
        while (one.in.left > 0 && !one.in.failed)
            wasm_copy_shape(&one, "e");
        copy->in.failed |= one.in.failed;
        put_sized(copy->out, &body);
    }
    put_entry_point(self, &body);
    put_sized(copy->out, &body);
}

static void (*const adapters[SECTIONS_KNOWN])(struct adaptation *, struct wasm_copy *) = {
    [SECTION_TYPE] = adapt_types,         [SECTION_IMPORT] = adapt_imports,
    [SECTION_FUNCTION] = adapt_functions, [SECTION_GLOBAL] = adapt_globals,
    [SECTION_EXPORT] = adapt_exports,     [SECTION_START] = adapt_start,
    [SECTION_ELEMENT] = adapt_elements,   [SECTION_CODE] = adapt_code,
};

/* Custom sections are dropped: their function numbers and offsets would now be wrong. */
static int adapt_sections(struct adaptation *self, struct reader *module, struct buf *out)
{
    AUTO_BUF struct buf section = { .limit = out->limit };
    while (module->left > 0) {
        uint8_t id = reader_u8(module);
        uint64_t len = wasm_read_number(module);
        const void *bytes = reader_bytes(module, len);
        if (module->failed)
            return -EBADMSG;
        if (id == SECTION_CUSTOM)
            continue;
        self->copy = (struct wasm_copy){ reader_of(bytes, len), &section, self->copy.inserted };
        if (id < SECTIONS_KNOWN && adapters[id])
            adapters[id](self, &self->copy);
        else
            wasm_copy_bytes(&self->copy, len);
        TRY(reader_finish(&self->copy.in));
        buf_put_u8(out, id);
        put_sized(out, &section);
    }
    return self->has_entry ? out->failed : -EBADMSG;
}

int wasi_module_adapt(const void *module, size_t len, struct buf *out)
{
    struct reader reader = reader_of(module, len);
    const void *magic = reader_bytes(&reader, WASM_MAGIC_SIZE);
    if (!magic || memcmp(magic, WASM_MAGIC, WASM_MAGIC_SIZE) != 0)
        return -EBADMSG;
    struct adaptation adaptation = { 0 };
    buf_add(out, magic, WASM_MAGIC_SIZE);
    TRY(adapt_sections(&adaptation, &reader, out));
    if (adaptation.uses_preview_1 && !adaptation.uses_wasix)
        return 0;
    buf_reset(out);
    return buf_add(out, module, len);
}
