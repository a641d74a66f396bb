#include "host/state/box.h"

#include <sodium.h>
#include <string.h>

int box_save(const struct box *box, struct error *err)
{
    json_t *order = box->order == box->created ? NULL : json_integer(box->order);
    json_t *copied = box->copied == box->created ? NULL : json_integer(box->copied);
    AUTO_JSON *record = json_pack(
        "{s:s, s:s, s:s, s:b, s:I, s:i, s:I, s:s, s:b, s:o*, s:o*, s:o*, s:s*}", "name", box->name,
        "tier", box->tier, "workspace", box->workspace, "has_snapshot", box->has_snapshot,
        "created", (json_int_t)box->created, "exit_code", box->exit_code, "uid",
        (json_int_t)box->uid, "image", box->image, "emulates", box->emulates, "order", order,
        "copied", copied, "half_made", box->is_half_made ? json_true() : NULL, "setup",
        box->setup[0] ? box->setup : NULL);
    if (!record)
        return fail(err, -EINVAL, "the path %s is not valid UTF-8; rename it", box->workspace);
    if ((box->ancestor[0] || box->is_throwaway) &&
        json_object_set_new(record, "fork",
                            json_pack("{s:s, s:I, s:b}", "ancestor", box->ancestor, "applies",
                                      (json_int_t)box->inherited_applies, "throwaway",
                                      box->is_throwaway)) < 0)
        return fail_memory(err);
    return json_write_file(box->fd, BOX_RECORD, record, SURVIVES_KILL, err);
}

struct placeholder box_placeholder(const struct box *box, const char *secret)
{
    uint8_t hash[crypto_generichash_BYTES_MIN];
    char hex[2 * sizeof hash + 1];
    crypto_generichash(hash, sizeof hash, (const uint8_t *)secret, strlen(secret),
                       (const uint8_t *)(box->ancestor[0] ? box->ancestor : box->id),
                       BOX_ID_LENGTH);
    struct placeholder placeholder;
    snprintf(placeholder.text, sizeof placeholder.text, "cordon-placeholder-%s",
             sodium_bin2hex(hex, sizeof hex, hash, sizeof hash));
    return placeholder;
}
