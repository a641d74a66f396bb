/* Storing a login that was imported or renewed, with the times at which it is due and expires. */
#include "host/vault/login.h"
#include "lib/base/json.h"

#include <sodium.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

/* A token is renewed this long before it expires, so that it cannot expire during a request. */
#define RENEWAL_MARGIN_S 300

int login_put(const struct state *state, struct vault *vault, const char *name,
              const struct login *login, struct error *err)
{
    AUTO_LOCKED struct buf body = { 0 };
    TRY(locked_alloc(&body, 3 * SECRET_MAX + KIB, err));
    buf_put_string(&body, login->access);
    buf_put_string(&body, login->refresh);
    buf_put_string(&body, login->account);
    buf_put_string(&body, login->imported);
    buf_put_u64(&body, (uint64_t)login->renew_at);
    if (buf_put_u64(&body, (uint64_t)login->expires_at) < 0)
        return fail(err, -EMSGSIZE, "the login is too large");
    const struct vault_entry entry = { name, SECRET_LOGIN, time(NULL), body.data, body.len };
    return vault_put(state, vault, &entry, err);
}

void login_set_expiry(struct login *login, int64_t now, int64_t expires_at)
{
    int64_t left = expires_at > now ? expires_at - now : 0;
    login->expires_at = now + left;
    login->renew_at = login->expires_at - MIN(RENEWAL_MARGIN_S, left / 2);
}

int64_t token_expiry(const char *token)
{
    const char *claims = strchr(token, '.');
    char text[SECRET_MAX];
    size_t len;
    if (!claims ||
        sodium_base642bin((uint8_t *)text, sizeof text, claims + 1, strcspn(claims + 1, ".="), NULL,
                          &len, NULL, sodium_base64_VARIANT_URLSAFE_NO_PADDING) < 0)
        return 0;
    AUTO_JSON *parsed = json_loadb(text, len, 0, NULL);
    return json_int_at(parsed, "exp");
}
