#include "confined/image/document.h"

#include "lib/base/json.h"
#include "lib/base/text.h"

static int put_required(struct buf *out, const json_t *object, const char *key)
{
    const char *text = json_text_at(object, key);
    return text ? buf_put_string(out, text) : -EBADMSG;
}

/* Skips each item that is not NAME=VALUE. A missing ARRAY counts as empty. */
static int put_variables(struct buf *out, const json_t *array)
{
    AUTO_STRLIST struct strlist variables = { 0 };
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_string_value(json_array_get(array, i));
        if (text && strchr(text, '='))
            TRY(strlist_add(&variables, text));
    }
    return buf_put_strlist(out, &variables);
}

int document_to_record(const char *kind, const char *text, size_t len, struct buf *out)
{
    AUTO_JSON *root = json_loadb(text, len, 0, NULL);
    if (text_equal(kind, "index"))
        return put_required(out, json_array_get(json_object_get(root, "manifests"), 0), "digest");
    if (text_equal(kind, "manifest"))
        return put_required(out, json_object_get(root, "config"), "digest");
    if (text_equal(kind, "config")) {
        TRY(put_required(out, root, "architecture"));
        return put_variables(out, json_object_get(json_object_get(root, "config"), "Env"));
    }
    bool is_stored = root && text_equal(kind, "stored");
    return is_stored ? put_variables(out, json_object_get(root, "env")) : -EBADMSG;
}
