#include "confined/broker/secrets.h"

#include "lib/base/strlist.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <sodium.h>
#include <sys/socket.h>

/* The encodings in which a server may echo a value. */
enum form {
    FORM_PLAIN,
    FORM_JSON,
    FORM_JSON_WITH_SLASHES,
    FORM_PERCENT,
    /* Base64 has three, by where in a group of three bytes the text starts. */
    FORM_BASE64,
    FORMS = FORM_BASE64 + 3,
};

/* A shorter piece of Base64 would turn up in replies by chance. */
#define ENCODED_MIN 10

struct secret {
    size_t holders;
    char *forms[FORMS]; /* NULL for one that need not be looked for */
    char *replacements[FORMS];
};

static struct entry {
    char *name;
    struct secret_hold values;
} * entries;
static size_t entry_count;

char *base64_locked(const char *first, const char *second, const char *third)
{
    size_t len = strlen(first) + strlen(second) + strlen(third);
    size_t size = sodium_base64_ENCODED_LEN(len, sodium_base64_VARIANT_ORIGINAL);
    char *encoded = sodium_malloc(size + len);
    if (!encoded)
        return NULL;
    char *plain = encoded + size;
    char *end = mempcpy(mempcpy(plain, first, strlen(first)), second, strlen(second));
    mempcpy(end, third, strlen(third));
    return sodium_bin2base64(encoded, size, (const uint8_t *)plain, len,
                             sodium_base64_VARIANT_ORIGINAL);
}

/* The characters of Base64 that depend on TEXT alone, when OFFSET bytes come before it. */
static char *base64_core(const char *text, size_t offset)
{
    char *encoded = base64_locked(&".."[2 - offset], text, "");
    if (!encoded)
        return NULL;
    size_t start = (offset * 8 + 5) / 6, end = (offset + strlen(text)) * 8 / 6;
    size_t len = end > start ? end - start : 0;
    memmove(encoded, encoded + start, len);
    encoded[len] = '\0';
    return encoded;
}

static char *escaped(const char *text, enum form form)
{
    size_t size = 3 * strlen(text) + 1;
    struct buf out = { sodium_malloc(size), .capacity = size, .limit = size - 1 };
    for (const char *at = text; out.data && *at; at++) {
        bool is_json = form == FORM_JSON || form == FORM_JSON_WITH_SLASHES;
        if (is_json && strchr(form == FORM_JSON ? "\"\\" : "\"\\/", *at))
            buf_add_text(&out, "\\");
        if (form == FORM_PERCENT && !isalnum((uint8_t)*at) && !strchr("-._~", *at))
            buf_printf(&out, "%%%02X", (uint8_t)*at);
        else
            buf_add(&out, at, 1);
    }
    return out.data;
}

static char *encode_as(const char *text, enum form form)
{
    return form >= FORM_BASE64 ? base64_core(text, form - FORM_BASE64) : escaped(text, form);
}

static void secret_unref(struct secret **held)
{
    struct secret *secret = take_ptr(held);
    if (!secret || --secret->holders > 0)
        return;
    for (size_t i = 0; i < FORMS; i++) {
        sodium_free(secret->forms[i]);
        sodium_free(secret->replacements[i]);
    }
    free(secret);
}

static int fill(struct secret *secret, const char *placeholder, int fd, size_t len)
{
    char *value = secret->forms[FORM_PLAIN] = sodium_malloc(len + 1);
    if (!value)
        return -ENOMEM;
    if (len == 0 || recv(fd, value, len + 1, MSG_DONTWAIT) != (ssize_t)len)
        return -EBADMSG;
    value[len] = '\0';
    for (enum form form = FORM_PLAIN; form < FORMS; form++) {
        if (!(secret->replacements[form] = encode_as(placeholder, form)))
            return -ENOMEM;
        if (form == FORM_PLAIN)
            continue;
        char **text = &secret->forms[form];
        if (!(*text = encode_as(value, form)))
            return -ENOMEM;
        if (text_equal(*text, value) || (form >= FORM_BASE64 && strlen(*text) < ENCODED_MIN))
            sodium_free(take_ptr(text));
    }
    return 0;
}

static struct entry *find(const char *name)
{
    for (size_t i = 0; i < entry_count; i++)
        if (entries[i].name && text_equal(entries[i].name, name))
            return &entries[i];
    return NULL;
}

int secrets_receive(const char *name, const char *placeholder, int fd, size_t len)
{
    AUTO(secret_unref) struct secret *secret = calloc(1, sizeof *secret);
    if (!secret)
        return -ENOMEM;
    secret->holders = 1;
    TRY(fill(secret, placeholder, fd, len));
    struct entry *entry = find(name);
    if (!entry && (!(entry = ARRAY_APPEND(entries, entry_count)) || !(entry->name = strdup(name))))
        return -ENOMEM;
    secret_unref(&entry->values.previous);
    entry->values = (struct secret_hold){ take_ptr(&secret), entry->values.current };
    return 0;
}

static int hold_and_scrub(struct secret *secret, struct secret **held, struct scrubber *scrubber)
{
    if (!secret)
        return 0;
    secret->holders++;
    *held = secret;
    for (size_t i = 0; i < FORMS; i++)
        if (secret->forms[i])
            TRY(scrubber_add(scrubber, secret->forms[i], secret->replacements[i]));
    return 0;
}

int secret_hold(const char *name, struct secret_hold *hold, struct scrubber *scrubber)
{
    const struct entry *entry = find(name);
    if (!entry)
        return -ENOENT;
    TRY(hold_and_scrub(entry->values.current, &hold->current, scrubber));
    return hold_and_scrub(entry->values.previous, &hold->previous, scrubber);
}

void secret_release(struct secret_hold *hold)
{
    secret_unref(&hold->current);
    secret_unref(&hold->previous);
}

const char *secret_text(const struct secret_hold *hold)
{
    return hold->current->forms[FORM_PLAIN];
}
