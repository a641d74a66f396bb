/* `cordon serve`: reads the options, opens the socket, and serves until a signal ends it. */
#include "host/state/listeners.h"
#include "lib/base/options.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/policy/host.h"
#include "services/serve/http.h"
#include "services/serve/pool.h"
#include "services/serve/verbs.h"

#include <netdb.h>
#include <netinet/in.h>
#include <signal.h>

#define DEFAULT_ADDRESS "127.0.0.1:8787"

struct flags {
    const char *listen;
    struct strlist workspaces;
    struct strlist hosts;
    const char *certificate;
    const char *key;
    const char *pool;
    const char *boxes;
};

#define FLAG(field) offsetof(struct flags, field)

static const struct option_spec options[] = {
    { "listen", OPTION_TEXT, FLAG(listen), "ADDRESS:PORT", "default " DEFAULT_ADDRESS },
    { "workspace", OPTION_LIST, FLAG(workspaces), "DIR", "a folder that clients may have copied" },
    { "tls-cert", OPTION_TEXT, FLAG(certificate), "FILE", "needed on any address but loopback" },
    { "tls-key", OPTION_TEXT, FLAG(key), "FILE", "the certificate's key" },
    { "host", OPTION_LIST, FLAG(hosts), "NAME", "another name by which clients reach it" },
    { "pool", OPTION_TEXT, FLAG(pool), "N", "gVisor boxes to start ahead of time; default 2" },
    { "max-boxes", OPTION_TEXT, FLAG(boxes), "N", "running or stopped; default 64" },
    { 0 },
};

/* The threads use this state until the process ends, so it is never freed. */
static struct {
    struct flags flags;
    struct server server;
    struct authority address;
    struct buf certificate;
    struct buf key;
    uint64_t pool_size;
} self = {
    .flags = { DEFAULT_ADDRESS, .pool = "2" },
    .server.config = { STATE_INIT, "serve" },
};

/* Port 0 asks for any free port. authority_parse refuses it, so ":0" is cut off first. */
static int read_address(const char *text, struct authority *address, struct error *err)
{
    bool any_port = text_ends_with(text, ":0");
    TRY(authority_parse(text, strlen(text) - (any_port ? 2 : 0), address, err));
    if (text_equal(address->host, "localhost"))
        text_copy(address->host, sizeof address->host, "127.0.0.1");
    else if (!address->is_address)
        return fail(err, -EINVAL, "'%s' is a name, not an address", address->host);
    return any_port == !address->port ? 0 : fail(err, -EINVAL, "it needs one port");
}

static int read_names(struct error *err)
{
    struct strlist *names = &self.server.names;
    strlist_add_all(names, (char *const[]){ "localhost", "127.0.0.1", "::1", NULL });
    if (!text_equal(self.address.host, "0.0.0.0") && !text_equal(self.address.host, "::"))
        strlist_add(names, self.address.host);
    for (size_t i = 0; i < self.flags.hosts.count; i++) {
        struct authority name;
        if (host_parse(self.flags.hosts.items[i], &name, err) < 0)
            return fail_within(err, "--host");
        strlist_add(names, name.host);
    }
    return names->failed ? fail_memory(err) : 0;
}

static int read_pem(const char *path, struct buf *pem, struct error *err)
{
    int result = file_read(AT_FDCWD, path, pem);
    return result < 0 ? fail(err, result, "cannot read %s: %m", path) : 0;
}

static int read_tls(const struct flags *flags, struct error *err)
{
    if (!flags->certificate != !flags->key)
        return fail(err, -EINVAL, "--tls-cert and --tls-key go together");
    self.server.has_tls = flags->certificate;
    if (self.server.has_tls) {
        TRY(read_pem(flags->certificate, &self.certificate, err));
        return read_pem(flags->key, &self.key, err);
    }
    if (!text_after(self.address.host, "127.") && !text_equal(self.address.host, "::1"))
        return fail(err, -EINVAL,
                    "%s is not loopback, and tokens must not cross a network in the clear; add TLS "
                    "with --tls-cert and --tls-key",
                    self.address.host);
    return 0;
}

static int configure(char **argv, struct error *err)
{
    struct flags *flags = &self.flags;
    struct serve_config *config = &self.server.config;
    const struct usage usage = {
        .synopsis = "cordon serve [--listen " DEFAULT_ADDRESS "] [OPTIONS]",
        .summary = "Serve boxes over HTTP: Cordon's own API, E2B's, and the console. Clients may "
                   "narrow this policy, and never widen it.",
        .groups = { { options, flags }, { policy_options, &config->flags } },
    };
    AUTO_STRLIST struct strlist operands = { 0 };
    TRY(options_parse(&usage, argv, &operands, err));
    if (read_address(flags->listen, &self.address, err) < 0)
        return fail_within(err, "--listen takes ADDRESS:PORT, such as " DEFAULT_ADDRESS);
    uint64_t boxes = BOXES_MAX_DEFAULT;
    if (parse_number(flags->pool, POOL_MAX, &self.pool_size) < 0)
        return fail(err, -EINVAL, "--pool takes a number from 0 to %d", POOL_MAX);
    if (flags->boxes && (parse_number(flags->boxes, 10000, &boxes) < 0 || boxes == 0))
        return fail(err, -EINVAL, "--max-boxes takes a number from 1 to 10000");
    config->boxes_max = boxes;
    TRY(read_names(err));
    TRY(read_tls(flags, err));
    return serve_config_open(config, &flags->workspaces, err);
}

/* listener_mark closes the port to boxes. It comes after bind, which chooses the port, and before
 * listen, so that no box can connect first. */
static int open_listener(struct authority *address, struct error *err)
{
    char port[8];
    snprintf(port, sizeof port, "%u", address->port);
    const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM };
    struct addrinfo *found;
    if (getaddrinfo(address->host, port, &hints, &found) != 0)
        return fail(err, -EINVAL, "%s is not an address", address->host);
    AUTO_CLOSE int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* Both families keep the port in the same place. */
    struct sockaddr_in6 bound = { 0 };
    bool failed = fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
                  bind(fd, found->ai_addr, found->ai_addrlen) ||
                  getsockname(fd, (struct sockaddr *)&bound, &(socklen_t){ sizeof bound });
    int code = last_errno();
    freeaddrinfo(found);
    if (failed)
        return fail(err, code, "cannot listen on %s: %m; --listen chooses another place",
                    self.flags.listen);
    address->port = ntohs(bound.sin6_port);
    TRY(listener_mark(&self.server.config.state, address->port, err));
    if (listen(fd, SOMAXCONN) < 0)
        return fail(err, -errno, "cannot listen on %s: %m", self.flags.listen);
    return take_fd(&fd);
}

static int serve(struct error *err)
{
    const struct serve_config *config = &self.server.config;
    sigset_t stop_signals;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &stop_signals, NULL);
    TRY(tokens_read(&config->state, &(struct tokens){ 0 }, err));
    int listener = open_listener(&self.address, err);
    TRY(listener);
    TRY(http_start(&self.server, listener, buf_text(&self.certificate), buf_text(&self.key), err));
    TRY(pool_start(config, self.pool_size, self.address.port, err));
    say("serving on http%s://%s; `cordon token` prints the client's token, and with --approver the "
        "console's",
        self.server.has_tls ? "s" : "",
        authority_format(self.address.host, self.address.port).text);
    while (sigtimedwait(&stop_signals, NULL, &(struct timespec){ .tv_sec = 1 }) < 0)
        served_remove_expired(config, err);
    pool_stop();
    return 0;
}

int verb_serve(char **argv)
{
    struct error err;
    if (configure(argv, &err) < 0)
        return say_error(&err, EXIT_USAGE);
    /* Not exit: its handlers would shut down libraries that the other threads still use. */
    _exit(serve(&err) < 0 ? say_error(&err, EXIT_REFUSED) : 0);
}
