/* cordon-login PROFILE: renews that login in the vault, if it is due. Only `cordon` runs it. The
 * reason for a failure goes to standard output. */
#include "confined/login/exchange.h"
#include "host/vault/secret_text.h"
#include "host/vault/vault_file.h"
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

/* A login, in a locked copy of its entry. */
struct held {
    struct buf body;
    struct login login;
};

static void held_free(struct held *held)
{
    locked_free(&held->body);
}

static int hold(const struct vault *vault, const char *name, struct held *held, struct error *err)
{
    const struct vault_entry *entry = vault_find(vault, name, NULL);
    if (!entry || entry->kind != SECRET_LOGIN)
        return fail(err, -ENOENT, "it is no longer in the vault");
    TRY(locked_copy(&held->body, entry->body, entry->len, err));
    return login_decode(held->body.data, held->body.len, &held->login, err);
}

static int load(const struct state *state, const char *name, struct held *held, struct error *err)
{
    AUTO_VAULT struct vault vault = VAULT_INIT;
    TRY(vault_open(state, &vault, err));
    return hold(&vault, name, held, err);
}

static bool is_usable(const char *token)
{
    return secret_text_check(token, strlen(token), NULL) == 0;
}

/* A new refresh token is kept even from a bad answer, because the old one is spent. */
static int keep(const struct state *state, const char *name, const char *spent,
                const struct tokens *tokens, struct error *err)
{
    AUTO_VAULT struct vault vault = VAULT_INIT;
    AUTO(held_free) struct held held = { 0 };
    TRY(vault_open(state, &vault, err));
    TRY(hold(&vault, name, &held, err));
    struct login *login = &held.login;
    /* The user has imported another meanwhile. */
    if (!text_equal(login->refresh, spent))
        return 0;
    int64_t now = time(NULL);
    if (is_usable(tokens->refresh))
        login->refresh = tokens->refresh;
    if (is_usable(tokens->access)) {
        login->access = tokens->access;
        login_set_expiry(login, now,
                         now + (tokens->lifetime ? tokens->lifetime : USUAL_LIFETIME_S));
    }
    TRY(login_put(state, &vault, name, login, err));
    return is_usable(tokens->access) ? 0 : fail(err, -EBADMSG, "the answer has no access token");
}

/* A token must not be spent while the disk has no room for its successor, so the lock file holds
 * that room until it is needed. */
static int reserve_room(const struct state *state, int lock, struct error *err)
{
    struct stat vault;
    int result = fstatat(state->fd, VAULT_FILE, &vault, 0) < 0
                     ? errno
                     : posix_fallocate(lock, 0, vault.st_size + (off_t)(2 * SECRET_MAX));
    return result ? fail(err, -result, "cannot make room in %s: %m", state->path) : 0;
}

/* The lock is held, so what is read here is what the last renewal stored. */
static int renew_if_due(const struct state *state, const char *name, const struct route *route,
                        int channel, int lock, struct error *err)
{
    AUTO(held_free) struct held held = { 0 };
    TRY(load(state, name, &held, err));
    if (time(NULL) < held.login.renew_at)
        return 0;
    AUTO_CLOSE int socket = route_connect(route, err);
    TRY(socket);
    TRY(reserve_room(state, lock, err));
    AUTO(tokens_free) struct tokens tokens = { 0 };
    alarm(STAGE_TIME_LIMIT_S);
    int result = exchange_run(channel, socket, held.login.refresh, &tokens, err);
    alarm(0);
    (void)!ftruncate(lock, 0);
    return result < 0 ? result : keep(state, name, held.login.refresh, &tokens, err);
}

static int renew(const struct login_provider *provider, struct error *err)
{
    AUTO(route_free) struct route route = { 0 };
    AUTO(state_close) struct state state = STATE_INIT;
    TRY(memory_protect(err));
    if (sodium_init() < 0)
        return fail(err, -EIO, "cannot start libsodium");
    TRY(route_read(STDIN_FILENO, &route, err));
    AUTO_CLOSE int channel = exchange_start(provider, &route, err);
    TRY(channel);
    TRY(state_open(&state, err));
    alarm(STAGE_TIME_LIMIT_S);
    AUTO_CLOSE int lock = file_lock(state.fd, LOCK_FILE);
    if (lock < 0)
        return fail(err, lock, "cannot lock %s/" LOCK_FILE ": %m", state.path);
    return renew_if_due(&state, provider->secret, &route, channel, lock, err);
}

static void give_up(int number)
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
    /* Once a token is on its way, neither a logout nor the end of the monitor may stop this. */
    static const int ignored[] = { SIGHUP, SIGINT, SIGPIPE, SIGTERM };
    for (size_t i = 0; i < COUNT(ignored); i++)
        signal(ignored[i], SIG_IGN);
    signal(SIGALRM, give_up);
    struct error err;
    if (renew(provider, &err) == 0)
        return 0;
    fputs(err.text, stdout);
    return EXIT_REFUSED;
}
