#include "services/serve/tokens.h"

#include "lib/base/json.h"
#include "lib/base/options.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "services/serve/verbs.h"

#include <sodium.h>

#define FOLDER "serve"
#define TOKENS_FILE "tokens.json"
#define TOKENS_VERSION 1
#define TOKEN_BYTES 20

static struct token token_of(const char *prefix, const uint8_t bytes[TOKEN_BYTES])
{
    char hex[TOKEN_BYTES * 2 + 1];
    struct token token = { 0 };
    snprintf(token.text, sizeof token.text, "%s%s", prefix,
             sodium_bin2hex(hex, sizeof hex, bytes, TOKEN_BYTES));
    return token;
}

/* The client's token starts with "e2b_", because E2B's SDKs expect that of an API key. */
static struct token token_new(enum role role)
{
    uint8_t bytes[TOKEN_BYTES];
    randombytes_buf(bytes, sizeof bytes);
    return token_of(role == ROLE_CLIENT ? "e2b_" : "cordon_approver_", bytes);
}

static bool take_token(const json_t *file, const char *key, struct token *token)
{
    const char *text = json_text_at(file, key);
    return text && strlen(text) >= TOKEN_BYTES * 2 &&
           text_copy(token->text, sizeof token->text, text) == 0;
}

static int load(const struct state *state, struct tokens *tokens, struct error *err)
{
    AUTO_JSON *file = NULL;
    TRY(json_read_file(state->fd, FOLDER "/" TOKENS_FILE, &file, err));
    if (json_int_at(file, "version") > TOKENS_VERSION)
        return fail_newer(err, "%s/" FOLDER "/" TOKENS_FILE, state->path);
    if (!take_token(file, "client", &tokens->client) ||
        !take_token(file, "approver", &tokens->approver))
        return fail(err, -EPROTO,
                    "%s/" FOLDER "/" TOKENS_FILE " is damaged; remove it to get new tokens",
                    state->path);
    return 0;
}

/* Makes the file if it is missing, and replaces the token of the role REPLACED. */
static int renew(const struct state *state, enum role replaced, struct tokens *tokens,
                 struct error *err)
{
    AUTO_CLOSE int folder = state_folder(state, FOLDER, err);
    TRY(folder);
    AUTO_CLOSE int lock = file_lock(folder, "tokens.lock");
    if (lock < 0)
        return fail(err, lock, "cannot lock %s/" FOLDER "/tokens.lock: %m", state->path);
    int result = load(state, tokens, err);
    if (result < 0 && result != -ENOENT)
        return result;
    if (result < 0 || replaced == ROLE_CLIENT)
        tokens->client = token_new(ROLE_CLIENT);
    if (result < 0 || replaced == ROLE_APPROVER)
        tokens->approver = token_new(ROLE_APPROVER);
    AUTO_JSON *file = json_pack("{s:i, s:s, s:s}", "version", TOKENS_VERSION, "client",
                                tokens->client.text, "approver", tokens->approver.text);
    return json_write_file(folder, TOKENS_FILE, file, SURVIVES_POWER_LOSS, err);
}

int tokens_read(const struct state *state, struct tokens *tokens, struct error *err)
{
    int result = load(state, tokens, err);
    return result == -ENOENT ? renew(state, ROLE_ANYONE, tokens, err) : result;
}

bool token_matches(const struct token *token, const char *presented)
{
    size_t len = strlen(token->text);
    return presented && strlen(presented) == len && sodium_memcmp(token->text, presented, len) == 0;
}

struct token token_for_box(const struct tokens *tokens, const char *id)
{
    uint8_t bytes[TOKEN_BYTES];
    crypto_generichash(bytes, sizeof bytes, (const uint8_t *)id, strlen(id),
                       (const uint8_t *)tokens->client.text,
                       strnlen(tokens->client.text, crypto_generichash_KEYBYTES_MAX));
    return token_of("", bytes);
}

struct flags {
    bool approver;
    bool rotate;
};

static const struct option_spec options[] = {
    { "approver", OPTION_FLAG, offsetof(struct flags, approver), NULL,
      "the token that can approve and apply; give it to no program" },
    { "rotate", OPTION_FLAG, offsetof(struct flags, rotate), NULL,
      "replace it first; the old one stops working at once" },
    { 0 },
};

static int print_token(const struct flags *flags, struct error *err)
{
    AUTO(state_close) struct state state = STATE_INIT;
    struct tokens tokens;
    TRY(state_open(&state, err));
    if (flags->rotate)
        TRY(renew(&state, flags->approver ? ROLE_APPROVER : ROLE_CLIENT, &tokens, err));
    TRY(tokens_read(&state, &tokens, err));
    if (puts(flags->approver ? tokens.approver.text : tokens.client.text) < 0 || fflush(stdout))
        return fail(err, -errno, "cannot print the token: %m");
    return 0;
}

int verb_token(char **argv)
{
    struct flags flags = { 0 };
    const struct usage usage = {
        .synopsis = "cordon token [--approver] [--rotate]",
        .summary = "Print the client's bearer token for `cordon serve`, which is also the E2B API "
                   "key.",
        .groups = { { options, &flags } },
    };
    AUTO_STRLIST struct strlist operands = { 0 };
    struct error err;
    if (options_parse(&usage, argv, &operands, &err) < 0)
        return say_error(&err, EXIT_USAGE);
    return print_token(&flags, &err) < 0 ? say_error(&err, EXIT_REFUSED) : 0;
}
