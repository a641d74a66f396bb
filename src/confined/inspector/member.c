#include "confined/inspector/member.h"

#include "lib/base/text.h"

/* The letters beyond ASCII that a change of case turns into ASCII. */
static const struct {
    const char *letter;
    char plain;
} lookalikes[] = {
    { "\xc4\xb0", 'i' }, { "\xc4\xb1", 'i' }, { "\xc5\xbf", 's' }, { "\xe2\x84\xaa", 'k' }
};

static char lower(char byte)
{
    return byte >= 'A' && byte <= 'Z' ? (char)(byte | 0x20) : byte;
}

static char take_folded(const char **key)
{
    for (size_t i = 0; (uint8_t)(*key)[0] >= 0x80 && i < COUNT(lookalikes); i++) {
        const char *rest = text_after(*key, lookalikes[i].letter);
        if (rest) {
            *key = rest;
            return lookalikes[i].plain;
        }
    }
    return lower(*(*key)++);
}

void key_fold(const char *key, struct folded_key *folded)
{
    size_t len = 0;
    while (*key && len < sizeof folded->text - 1) {
        char byte = take_folded(&key);
        if (byte != '_' && byte != '-')
            folded->text[len++] = byte;
    }
    folded->text[len] = '\0';
    folded->len = len;
}

bool key_is(const struct folded_key *key, const char *name)
{
    const char *at = key->text;
    for (; *name; name++)
        if (*name != '_' && lower(*name) != *at++)
            return false;
    return !*at;
}

static size_t count_spellings(json_t *object, const char *name)
{
    size_t count = 0;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        struct folded_key key;
        key_fold(json_object_iter_key(at), &key);
        count += key_is(&key, name);
    }
    return count;
}

int member_check_single(json_t *object, const char *name, struct error *err)
{
    if (count_spellings(object, name) > 1)
        return fail(err, -EBADMSG, "it has the key '%s' repeated in another spelling", name);
    return 0;
}

int member_find(json_t *object, const char *name, json_t **value, struct error *err)
{
    json_t *exact = json_object_get(object, name);
    *value = json_is_null(exact) ? NULL : exact;
    if (exact)
        return member_check_single(object, name, err);
    if (count_spellings(object, name) > 0)
        return fail(err, -EBADMSG, "it has the key '%s' in a spelling that only some servers read",
                    name);
    return 0;
}

const char *member_text(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}
