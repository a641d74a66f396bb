#include "lib/http/credential.h"

#include "lib/base/text.h"
#include "lib/http/head.h"

#include <sodium.h>

/* Some servers accept a token as the user name, whatever the password. Such tokens are longer than
 * this limit. Real user names are not, except for e-mail addresses. */
#define USER_NAME_MAX 39

bool is_credential_header(const char *name, const char *own_header)
{
    const char *const known[] = { "authorization", "x-api-key", "x-goog-api-key",
                                  "api-key",       own_header,  NULL };
    return http_name_among(name, known);
}

/* Only known schemes, because any other word could be a key that the box chose. */
static bool is_scheme(const char *word, size_t len)
{
    static const char *const schemes[] = {
        "bearer", "token", "basic", "key", "apikey", "api-key", "bot", "oauth", "ssws",
    };
    for (size_t i = 0; i < COUNT(schemes); i++)
        if (len == strlen(schemes[i]) && strncasecmp(word, schemes[i], len) == 0)
            return true;
    return false;
}

static bool is_filler(const char *password)
{
    static const char *const fillers[] = { "", "x", "x-oauth-basic", "x-oauth-token", "api_token" };
    for (size_t i = 0; i < COUNT(fillers); i++)
        if (strcasecmp(password, fillers[i]) == 0)
            return true;
    return false;
}

static bool read_basic(const char *encoded, const char *placeholder, struct credential *credential)
{
    char user[BASIC_PAIR_MAX] = { 0 };
    size_t len;
    if (sodium_base642bin((uint8_t *)user, sizeof user - 1, encoded, strlen(encoded), NULL, &len,
                          NULL, sodium_base64_VARIANT_ORIGINAL) < 0 ||
        strlen(user) != len)
        return false;
    size_t user_len = strcspn(user, ":");
    const char *password = user + user_len + (user[user_len] == ':');
    if (text_after(user, placeholder) == user + user_len && is_filler(password))
        return text_copy(credential->after, BASIC_PAIR_MAX, user + user_len) == 0;
    if (!text_equal(password, placeholder) || (user_len > USER_NAME_MAX && !strchr(user, '@')))
        return false;
    memcpy(credential->before, user, user_len + 1);
    return true;
}

struct credential credential_read(const char *value, const char *placeholder)
{
    struct credential credential = { .kind = value[0] ? CREDENTIAL_FOREIGN : CREDENTIAL_EMPTY };
    size_t word = strcspn(value, " ");
    if (is_scheme(value, word))
        credential.scheme_len = word + strspn(value + word, " ");
    const char *rest = value + credential.scheme_len;
    if (text_equal(rest, placeholder))
        credential.kind = CREDENTIAL_PLAIN;
    else if (strncasecmp(value, "basic ", word + 1) == 0 &&
             read_basic(rest, placeholder, &credential))
        credential.kind = CREDENTIAL_BASIC;
    return credential;
}
