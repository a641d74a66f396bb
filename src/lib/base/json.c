#include "lib/base/json.h"

#include "lib/base/options.h"
#include "lib/base/text.h"

/* Jansson ignores some failed allocations: its reader drops a byte, and json_pack an optional
 * member. A policy must not lose a word in that way, so the program ends, which stops its box. */
static void *allocate_or_end(size_t size)
{
    void *memory = malloc(size);
    if (!memory) {
        fputs("cordon: out of memory\n", stderr);
        _exit(EXIT_CORDON_FAILED);
    }
    return memory;
}

__attribute__((constructor)) static void set_allocator(void)
{
    json_set_alloc_funcs(allocate_or_end, free);
}

static json_t *lossy_string(const char *bytes, size_t len)
{
    AUTO_BUF struct buf text = { 0 };
    for (size_t at = 0; at < len;) {
        uint32_t point;
        size_t width = bytes[at] ? utf8_decode(bytes + at, len - at, &point) : 0;
        if (width > 0)
            buf_add(&text, bytes + at, width);
        else
            buf_printf(&text, "\\x%02x", (uint8_t)bytes[at]);
        at += width ?: 1;
    }
    return text.failed ? NULL : json_string(buf_text(&text));
}

json_t *json_lossy(const char *bytes)
{
    return bytes ? lossy_string(bytes, strlen(bytes)) : json_null();
}

json_t *json_lossy_bytes(const struct buf *bytes)
{
    return lossy_string(bytes->data, bytes->len);
}

json_t *json_from_strlist(const struct strlist *list)
{
    AUTO_JSON *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        if (json_array_append_new(array, json_lossy(list->items[i])) < 0)
            return NULL;
    return json_incref(array);
}

const char *json_text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

const char *json_text_or_empty(const json_t *object, const char *key)
{
    return json_text_at(object, key) ?: "";
}

json_int_t json_int_at(const json_t *object, const char *key)
{
    return json_int_or(object, key, 0);
}

json_int_t json_int_or(const json_t *object, const char *key, json_int_t otherwise)
{
    const json_t *value = json_object_get(object, key);
    return json_is_integer(value) ? json_integer_value(value) : otherwise;
}

bool json_true_at(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static int append_chunk(const char *chunk, size_t len, void *out)
{
    return buf_add(out, chunk, len) < 0 ? -1 : 0;
}

int json_append_to(struct buf *out, const json_t *value)
{
    /* With more digits, a price of 0.3 would be written as 0.29999999999999999. */
    size_t flags = JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15);
    bool is_written = value && json_dump_callback(value, append_chunk, out, flags) == 0;
    return out->failed ?: is_written ? 0 : -ENOMEM;
}

int json_read_file(int dir, const char *name, json_t **value, struct error *err)
{
    AUTO_BUF struct buf text = { .limit = JSON_FILE_LIMIT };
    int result = file_read(dir, name, &text);
    if (result < 0)
        return fail(err, result, "cannot read %s: %m", name);
    json_error_t fault;
    *value = json_loadb(buf_text(&text), text.len, JSON_REJECT_DUPLICATES, &fault);
    if (!*value)
        return fail(err, -EBADMSG, "%s:%d: %s", name, fault.line, fault.text);
    return 0;
}

int json_write_file(int dir, const char *name, const json_t *value, enum durability how,
                    struct error *err)
{
    AUTO_BUF struct buf text = { .limit = JSON_FILE_LIMIT };
    if (json_append_to(&text, value) < 0 || buf_add_text(&text, "\n") < 0)
        return fail_memory(err);
    int result = file_replace(dir, name, text.data, text.len, how);
    return result < 0 ? fail(err, result, "cannot write %s: %m", name) : 0;
}
