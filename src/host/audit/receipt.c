#include "host/audit/receipt.h"

#include "host/audit/audit.h"
#include "host/state/token_totals.h"
#include "lib/base/text.h"

#include <sodium.h>

#define RECEIPT_FORMAT 2
/* Precedes the signed content, so that the signature is valid only for a receipt. */
#define SIGNED_PREFIX "cordon-receipt\n"
#define SPACE " \t\r\n"

struct signer {
    uint8_t seed[KEY_BYTES];
    uint8_t secret[crypto_sign_SECRETKEYBYTES];
    struct receipt_key key;
};

static void signer_wipe(struct signer *signer)
{
    sodium_memzero(signer, sizeof *signer);
}

static int signer_open(const struct state *state, struct signer *signer, struct error *err)
{
    struct receipt_key *key = &signer->key;
    TRY(master_key_derive(state, "receipt", "", signer->seed, err));
    crypto_sign_seed_keypair(key->bytes, signer->secret, signer->seed);
    sodium_bin2hex(key->hex, sizeof key->hex, key->bytes, sizeof key->bytes);
    return 0;
}

int receipt_own_key(const struct state *state, struct receipt_key *key, struct error *err)
{
    AUTO(signer_wipe) struct signer signer = { 0 };
    TRY(signer_open(state, &signer, err));
    *key = signer.key;
    return 0;
}

static int read_hex(const char *text, uint8_t *bytes, size_t size, const char *ignored)
{
    size_t len = 0;
    return sodium_hex2bin(bytes, size, text, strlen(text), ignored, &len, NULL) == 0 && len == size
               ? 0
               : -EINVAL;
}

int receipt_key_parse(const char *text, struct receipt_key *key)
{
    TRY(read_hex(text, key->bytes, sizeof key->bytes, SPACE));
    sodium_bin2hex(key->hex, sizeof key->hex, key->bytes, sizeof key->bytes);
    return 0;
}

/* The canonical form of RECEIPT is what is signed, so that a file's layout does not matter.
 * With 15 digits, a price is written as the user wrote it, as other JSON libraries do. */
static char *signed_text(const json_t *receipt)
{
    AUTO_FREE char *json = json_dumps(receipt, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENSURE_ASCII |
                                                   JSON_REAL_PRECISION(15));
    return json ? text_format(SIGNED_PREFIX "%s", json) : NULL;
}

static int sign(const struct state *state, json_t *receipt, struct error *err)
{
    AUTO(signer_wipe) struct signer signer = { 0 };
    TRY(signer_open(state, &signer, err));
    if (json_object_set_new(receipt, "key", json_string(signer.key.hex)) < 0)
        return fail_memory(err);
    AUTO_FREE char *text = signed_text(receipt);
    if (!text)
        return fail_memory(err);
    uint8_t signature[crypto_sign_BYTES];
    char hex[2 * sizeof signature + 1];
    crypto_sign_detached(signature, NULL, (const uint8_t *)text, strlen(text), signer.secret);
    sodium_bin2hex(hex, sizeof hex, signature, sizeof signature);
    return json_object_set_new(receipt, "signature", json_string(hex)) < 0 ? fail_memory(err) : 0;
}

static int check_signature(const json_t *receipt, const struct receipt_key *key, struct error *err)
{
    const char *hex = json_text_at(receipt, "signature"), *named = json_text_at(receipt, "key");
    uint8_t signature[crypto_sign_BYTES];
    if (!hex || hex[strspn(hex, "0123456789abcdef")] ||
        read_hex(hex, signature, sizeof signature, NULL) < 0)
        return fail(err, -EBADMSG, "it has no signature, or a damaged one");
    AUTO_JSON *content = json_copy((json_t *)receipt);
    AUTO_FREE char *text = json_object_del(content, "signature") == 0 ? signed_text(content) : NULL;
    if (!text)
        return fail_memory(err);
    /* These differ if a number has more digits than are signed. */
    AUTO_JSON *covered = json_loads(text + strlen(SIGNED_PREFIX), 0, NULL);
    if (json_equal(covered, content) &&
        crypto_sign_verify_detached(signature, (const uint8_t *)text, strlen(text), key->bytes) ==
            0)
        return 0;
    if (named && !text_equal(named, key->hex))
        return fail(err, -EBADMSG, "the key that you gave did not sign it; it names another");
    return fail(err, -EBADMSG, "it was changed after it was signed");
}

int receipt_verify(const char *text, size_t len, const struct receipt_key *key, json_t **receipt,
                   struct error *err)
{
    if (sodium_init() < 0)
        return fail(err, -EIO, "cannot start libsodium");
    /* Duplicate keys are refused: another reader might use the value that was not signed. */
    json_error_t fault;
    AUTO_JSON *parsed = json_loadb(text, len, JSON_REJECT_DUPLICATES, &fault);
    if (!parsed)
        return fail(err, -EBADMSG, "line %d: %s", fault.line, fault.text);
    json_int_t format = json_int_at(parsed, "receipt");
    if (format > RECEIPT_FORMAT)
        return fail_newer(err, "%s", "it");
    if (format < 1)
        return fail(err, -EBADMSG, "it is no receipt; `cordon receipt BOX` makes one");
    TRY(check_signature(parsed, key, err));
    *receipt = take_ptr(&parsed);
    return 0;
}

/* Each on_* function adds one audit record to the receipt. It gives 0, or -1 if memory runs out. */

static json_t *fields_of(json_t *record)
{
    json_t *fields = json_copy(record);
    json_object_del(fields, "event");
    json_object_del(fields, "source");
    json_object_del(fields, "mac");
    return fields;
}

static int copy_field(json_t *to, const json_t *record, const char *key)
{
    return json_object_set(to, key, json_object_get(record, key) ?: json_null());
}

static int append_to(json_t *receipt, const char *list, json_t *record)
{
    return json_array_append_new(json_object_get(receipt, list), fields_of(record));
}

static int add_to_run(json_t *receipt, const char *key, json_t *value)
{
    json_t *runs = json_object_get(receipt, "runs");
    json_t *run = json_array_get(runs, json_array_size(runs) - 1);
    return run && value ? json_object_set(run, key, value) : 0;
}

static int on_created(json_t *receipt, json_t *record)
{
    return copy_field(json_object_get(receipt, "box"), record, "workspace");
}

/* The box first ran on a fleet node, and this record holds only what that node reported. */
static int on_collected(json_t *receipt, json_t *record)
{
    return json_object_set_new(receipt, "remote", fields_of(record));
}

static int on_forked(json_t *receipt, json_t *record)
{
    return json_object_set_new(receipt, "forked", fields_of(record));
}

static int on_start(json_t *receipt, json_t *record)
{
    return append_to(receipt, "runs", record) | copy_field(receipt, record, "tier") |
           copy_field(receipt, record, "engines") |
           json_object_set(receipt, "selfcheck", json_null());
}

static int on_selfcheck(json_t *receipt, json_t *record)
{
    AUTO_JSON *check = json_pack("{s:O, s:O?}", "source", json_object_get(record, "source"),
                                 "checks", json_object_get(record, "checks"));
    return json_object_set(receipt, "selfcheck", check) | add_to_run(receipt, "selfcheck", check);
}

static int on_stop(json_t *receipt, json_t *record)
{
    return add_to_run(receipt, "stopped", json_object_get(record, "time")) |
           add_to_run(receipt, "exit_code", json_object_get(record, "exit_code"));
}

static int on_policy(json_t *receipt, json_t *record)
{
    return copy_field(receipt, record, "policy");
}

static int on_decision(json_t *receipt, json_t *record)
{
    return append_to(receipt, "approvals", record);
}

static int on_request(json_t *receipt, json_t *record)
{
    json_t *count =
        json_object_get(json_object_get(receipt, "requests"), json_text_or_empty(record, "action"));
    return count ? json_integer_set(count, json_integer_value(count) + 1) : 0;
}

static int on_apply(json_t *receipt, json_t *record)
{
    return json_array_append_new(
        json_object_get(receipt, "applies"),
        json_pack("{s:O, s:O, s:O?, s:O*}", "event", json_object_get(record, "event"), "time",
                  json_object_get(record, "time"), "digest", json_object_get(record, "digest"),
                  "attempt", json_object_get(record, "attempt")));
}

/* Only a box whose work has left the machine has this list. */
static int on_shipped(json_t *receipt, json_t *record)
{
    json_t *entry = fields_of(record);
    int failed = copy_field(entry, record, "event");
    if (!json_object_get(receipt, "shipped"))
        failed |= json_object_set_new(receipt, "shipped", json_array());
    return json_array_append_new(json_object_get(receipt, "shipped"), entry) | failed;
}

/* An apply or undo is logged before its last step. If that step failed, the entry is removed. */
static int on_failure(json_t *receipt, json_t *record)
{
    json_t *applies = json_object_get(receipt, "applies");
    size_t count = json_array_size(applies);
    const char *last = json_text_or_empty(json_array_get(applies, count - 1), "attempt");
    bool is_same_attempt = count > 0 && text_equal(last, json_text_or_empty(record, "attempt"));
    return is_same_attempt ? json_array_remove(applies, count - 1) : 0;
}

struct draft {
    json_t *receipt;
    struct token_usage *usage;
};

/* Only a fleet node can have sent a record that is no valid count. It is left out. */
static int add_usage(struct token_usage *usage, json_t *record, struct error *err)
{
    struct model_usage entry;
    if (model_usage_from_json(record, &entry) < 0)
        return 0;
    return token_usage_add(usage, &entry) < 0 ? fail_memory(err) : 0;
}

static int add_record(void *context, json_t *record, struct error *err)
{
    static const struct {
        const char *event;
        int (*handle)(json_t *receipt, json_t *record);
    } handlers[] = {
        { "created", on_created },      { "start", on_start },
        { "selfcheck", on_selfcheck },  { "stop", on_stop },
        { "policy", on_policy },        { "decision", on_decision },
        { "request", on_request },      { "apply", on_apply },
        { "undo", on_apply },           { "collected", on_collected },
        { "apply_failed", on_failure }, { "undo_failed", on_failure },
        { "forked", on_forked },        { "push", on_shipped },
        { "pull_request", on_shipped },
    };
    const struct draft *draft = context;
    for (size_t i = 0; i < COUNT(handlers); i++)
        if (record_is(record, handlers[i].event) && handlers[i].handle(draft->receipt, record) != 0)
            return fail_memory(err);
    return record_is(record, "usage") ? add_usage(draft->usage, record, err) : 0;
}

int receipt_issue(const struct state *state, const struct audit_owner *owner, const char *digest,
                  json_t **receipt, struct error *err)
{
    AUTO_JSON *made = json_pack(
        "{s:i, s:s, s:s, s:{s:s, s:s}, s:n, s:n, s:n, s:n, s:[], s:[], s:{s:i, s:i}, s:{s:s?}, "
        "s:[]}",
        "receipt", RECEIPT_FORMAT, "issued", audit_time_now().text, "cordon", CORDON_VERSION, "box",
        "id", owner->id, "name", owner->name, "tier", "engines", "selfcheck", "policy", "runs",
        "approvals", "requests", "allowed", 0, "refused", 0, "diff", "digest", digest, "applies");
    if (!made)
        return fail_memory(err);
    struct audit_verdict verdict;
    AUTO(token_usage_free) struct token_usage usage = { 0 };
    struct draft draft = { made, &usage };
    if (audit_verify(state, owner->id, add_record, &draft, &verdict, err) < 0)
        return fail_within(err, "no receipt is signed for a log that does not verify");
    if (json_object_set_new(made, "usage", token_totals_to_json(&usage)) < 0 ||
        json_object_set_new(made, "audit", audit_verdict_describe(&verdict)) < 0)
        return fail_memory(err);
    TRY(sign(state, made, err));
    *receipt = take_ptr(&made);
    return 0;
}
