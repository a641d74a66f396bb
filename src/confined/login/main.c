/* cordon-login PROFILE: renews that login in the vault, if it is due. Only Cordon runs it. The
 * reason for a failure goes to standard output. This process opens the vault and is not confined,
 * so it leaves the network to two confined children: resolver.h connects, and exchange.h talks. */
#include "confined/login/exchange.h"
#include "confined/login/resolver.h"
#include "host/vault/secret_text.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/options.h"
#include "lib/base/text.h"
#include "lib/confine/identity.h"

#include <signal.h>
#include <sodium.h>
#include <sys/stat.h>
#include <time.h>

#define LOCK_FILE "login.lock"
#define STAGE_TIME_LIMIT_S 60
#define USUAL_LIFETIME_S 3600

/* LOGIN's strings point into BODY, a copy of its vault entry in locked memory. */
static int copy_login(const struct vault *vault, const char *name, struct buf *body,
                      struct login *login, struct error *err)
{
    const struct vault_entry *entry = vault_find(vault, name, NULL);
    if (!entry || entry->kind != SECRET_LOGIN)
        return fail(err, -ENOENT, "it is no longer in the vault");
    TRY(locked_copy(body, entry->body, entry->len, err));
    return login_decode(body->data, body->len, login, err);
}

static int load(const struct state *state, const char *name, struct buf *body, struct login *login,
                struct error *err)
{
    AUTO_VAULT struct vault vault = VAULT_INIT;
    TRY(vault_open(state, &vault, err));
    return copy_login(&vault, name, body, login, err);
}

static bool is_usable(const char *token)
{
    return secret_text_check(token, strlen(token), NULL) == 0;
}

/* A new refresh token is stored even if the rest of the answer is bad: the old token is spent. */
static int store_tokens(const struct state *state, const char *name, const char *spent,
                        const struct tokens *tokens, struct error *err)
{
    AUTO_VAULT struct vault vault = VAULT_INIT;
    AUTO_LOCKED struct buf body = { 0 };
    struct login login = { 0 };
    TRY(vault_open(state, &vault, err));
    TRY(copy_login(&vault, name, &body, &login, err));
    /* The user has imported another login in the meantime. */
    if (!text_equal(login.refresh, spent))
        return 0;
    int64_t now = time(NULL);
    if (is_usable(tokens->refresh))
        login.refresh = tokens->refresh;
    if (is_usable(tokens->access)) {
        login.access = tokens->access;
        login_set_expiry(&login, now,
                         now + (tokens->lifetime ? tokens->lifetime : USUAL_LIFETIME_S));
    }
    TRY(login_put(state, &vault, name, &login, err));
    return is_usable(tokens->access) ? 0 : fail(err, -EBADMSG, "the answer has no access token");
}

/* A refresh token must not be spent while the disk has no room for the new token, so the lock file
 * reserves that room until the vault is written. */
static int reserve_room(const struct state *state, int lock, struct error *err)
{
    struct stat vault;
    int result = fstatat(state->fd, VAULT_FILE, &vault, 0) < 0
                     ? errno
                     : posix_fallocate(lock, 0, vault.st_size + (off_t)(2 * SECRET_MAX));
    return result ? fail(err, -result, "cannot make room in %s: %m", state->path) : 0;
}

/* The caller holds LOCK, so this reads what the last renewal stored: no token is spent twice. */
static int renew_if_due(const struct state *state, const char *name, struct subprocess *resolver,
                        const struct subprocess *exchange, int lock, struct error *err)
{
    AUTO_LOCKED struct buf body = { 0 };
    struct login login = { 0 };
    TRY(load(state, name, &body, &login, err));
    if (time(NULL) < login.renew_at)
        return 0;
    AUTO_CLOSE int socket = resolver_connect(resolver, err);
    TRY(socket);
    TRY(reserve_room(state, lock, err));
    AUTO(tokens_free) struct tokens tokens = { 0 };
    alarm(STAGE_TIME_LIMIT_S);
    int result = exchange_run(exchange->channel, socket, login.refresh, &tokens, err);
    alarm(0);
    (void)!ftruncate(lock, 0);
    return result < 0 ? result : store_tokens(state, name, login.refresh, &tokens, err);
}

static int renew(const struct login_provider *provider, struct error *err)
{
    AUTO(route_free) struct route route = { 0 };
    AUTO(state_close) struct state state = STATE_INIT;
    AUTO(subprocess_end) struct subprocess resolver = { .channel = -1 };
    AUTO(subprocess_end) struct subprocess exchange = { .channel = -1 };
    TRY(memory_protect(err));
    if (sodium_init() < 0)
        return fail(err, -EIO, "cannot start libsodium");
    TRY(route_read(STDIN_FILENO, &route, err));
    TRY(resolver_fork(&route, &resolver, err));
    TRY(exchange_fork(provider, &route, &exchange, err));
    TRY(state_open(&state, err));
    alarm(STAGE_TIME_LIMIT_S);
    AUTO_CLOSE int lock = file_lock(state.fd, LOCK_FILE);
    if (lock < 0)
        return fail(err, lock, "cannot lock %s/" LOCK_FILE ": %m", state.path);
    return renew_if_due(&state, provider->secret, &resolver, &exchange, lock, err);
}

static void on_timeout(int number)
{
    static const char reason[] = "its token endpoint cannot be reached in time; try again later";
    (void)!write(STDOUT_FILENO, reason, sizeof reason - 1);
    _exit(EXIT_REFUSED);
}

int main(int argc, char **argv)
{
    const struct login_provider *provider = argc == 2 ? login_provider_of(argv[1]) : NULL;
    if (!provider || fd_fill_standard() < 0) {
        fputs("cordon-login is run by `cordon`; see `cordon secret import --help`\n", stderr);
        return EXIT_USAGE;
    }
    /* Once a token is sent, neither a logout nor the end of the monitor may stop this. */
    static const int ignored[] = { SIGHUP, SIGINT, SIGPIPE, SIGTERM };
    for (size_t i = 0; i < COUNT(ignored); i++)
        signal(ignored[i], SIG_IGN);
    signal(SIGALRM, on_timeout);
    struct error err;
    if (renew(provider, &err) == 0)
        return 0;
    fputs(err.text, stdout);
    return EXIT_REFUSED;
}
