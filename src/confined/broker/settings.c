/* Applies the settings from the monitor: the policy, the placeholders, the CAs and the proxy. */
#include "confined/broker/broker.h"
#include "confined/broker/secrets.h"
#include "confined/broker/trust.h"

#include <sodium.h>

static int percent_decode(const char *text, size_t len, struct buf *out)
{
    for (size_t i = 0; i < len; i++) {
        uint8_t byte = (uint8_t)text[i], decoded;
        if (byte == '%' && len - i > 2 &&
            sodium_hex2bin(&decoded, 1, text + i + 1, 2, NULL, NULL, NULL) == 0) {
            byte = decoded;
            i += 2;
        }
        buf_put_u8(out, byte);
    }
    return out->failed;
}

/* URL is as the policy leaves it: http://[USER[:PASSWORD]@]HOST[:PORT]. */
static int read_proxy(const char *url, struct proxy *proxy, struct error *err)
{
    const char *start = url + strlen("http://"), *at = strrchr(start, '@');
    TRY(proxy_authority(url, &proxy->dest, err));
    if (!at)
        return 0;
    AUTO_BUF struct buf pair = { 0 };
    size_t len = (size_t)(at - start);
    if (percent_decode(start, len, &pair) == 0)
        proxy->credential = base64_locked(buf_text(&pair), memchr(start, ':', len) ? "" : ":", "");
    return proxy->credential ? 0 : fail_memory(err);
}

static int apply_first(struct broker *broker, json_t *roots, struct error *err)
{
    const char *file, *proxy = broker->policy.network.proxy;
    json_t *pem;
    json_object_foreach(roots, file, pem)
        TRY(trust_add(file, json_is_string(pem) ? json_string_value(pem) : "", err));
    return proxy ? read_proxy(proxy, &broker->proxy, err) : 0;
}

int settings_apply(struct broker *broker, struct reader *json, struct error *err)
{
    AUTO_JSON *settings = json ? json_loadb((const char *)json->next, json->left, 0, NULL) : NULL;
    struct policy policy;
    TRY(policy_from_json(json_object_get(settings, "policy"), &policy, err));
    policy_free(&broker->policy);
    broker->policy = policy;
    const json_t *revoked = json_object_get(settings, "revoked");
    if (revoked)
        exchanges_revoke(broker, json_text_at(revoked, "host"),
                         (uint16_t)json_int_at(revoked, "port"));
    const char *name;
    json_t *text;
    json_object_foreach(json_object_get(settings, "placeholders"), name, text)
        if (!json_is_string(text) ||
            strmap_set(&broker->placeholders, name, json_string_value(text)) < 0)
            return fail_memory(err);
    return broker->gate ? 0 : apply_first(broker, json_object_get(settings, "ca"), err);
}
