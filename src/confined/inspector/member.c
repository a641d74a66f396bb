#include "confined/inspector/member.h"

#include "lib/base/text.h"

/* The letters beyond ASCII that a change of case turns into ASCII. */
static const struct {
    const char *letter;
    char plain;
} lookalikes[] = {
    { "\xc4\xb0", 'i' }, { "\xc4\xb1", 'i' }, { "\xc5\xbf", 's' }, { "\xe2\x84\xaa", 'k' }
};

/* Takes the next character of *KEY, folded. Gives NUL at the end. */
static inline char take_folded(const char **key)
{
    if (**key == '_' || **key == '-')
        *key += strspn(*key, "_-");
    for (size_t i = 0; (uint8_t)(*key)[0] >= 0x80 && i < COUNT(lookalikes); i++) {
        const char *rest = text_after(*key, lookalikes[i].letter);
        if (rest) {
            *key = rest;
            return lookalikes[i].plain;
        }
    }
    char byte = *(*key)++;
    return byte >= 'A' && byte <= 'Z' ? (char)(byte | 0x20) : byte;
}

void key_fold(const char *key, struct folded_key *folded)
{
    size_t len = 0;
    while (len < sizeof folded->text - 1 && (folded->text[len] = take_folded(&key)))
        len++;
    folded->text[len] = '\0';
    folded->len = len;
}

bool key_is(const char *key, const char *name)
{
    for (char byte; (byte = take_folded(&key)) == take_folded(&name);)
        if (!byte)
            return true;
    return false;
}

static size_t count_spellings(json_t *object, const char *name)
{
    size_t count = 0;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        count += key_is(json_object_iter_key(at), name);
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
