/* probe.wasm: the probe for a tier that runs only modules. WASI itself cannot make a socket, so the
 * network is tried with the calls that Wasmer adds, WASIX, which any module may import. */
#include "lib/base/text.h"
#include "services/verify/probe/steps.h"

#include <arpa/inet.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

/* The linters read this file as a Linux program. */
#ifdef __wasm__
#define WASIX(name) __attribute__((import_module("wasix_32v1"), import_name(name)))
#else
#define WASIX(name)
#endif

enum {
    WASIX_INET4 = 1,
    WASIX_STREAM = 1,
    WASIX_DATAGRAM = 2,
};

struct wasix_address {
    uint8_t family;
    uint16_t port; /* in the module's own byte order */
    uint8_t host[16];
};

struct wasix_bytes {
    const char *start;
    size_t len;
};

/* Each gives 0 or an errno. */
WASIX("getcwd") int wasix_getcwd(char *path, size_t *len);
WASIX("sock_open") int wasix_open(int family, int type, int protocol, int *fd);
WASIX("sock_bind") int wasix_bind(int fd, const struct wasix_address *address);
WASIX("sock_connect") int wasix_connect(int fd, const struct wasix_address *address);
WASIX("sock_send_to")
int wasix_send_to(int fd, const struct wasix_bytes *pieces, size_t count, int flags,
                  const struct wasix_address *address, size_t *sent);

static bool worked(int code)
{
    errno = code;
    return code == 0;
}

static bool parse_address(const char *host, const char *port, struct wasix_address *address)
{
    *address = (struct wasix_address){ WASIX_INET4, (uint16_t)strtoul(port, NULL, 10) };
    errno = EINVAL;
    return inet_pton(AF_INET, host, address->host) == 1;
}

static bool open_bound(const struct wasix_address *address, int *fd)
{
    return worked(wasix_open(WASIX_INET4, WASIX_DATAGRAM, 0, fd)) &&
           worked(wasix_bind(*fd, address));
}

/* ADDRESS: binding works only if an interface has this address. */
static enum outcome bind_address(char **words, struct buf *seen)
{
    struct wasix_address address;
    AUTO_CLOSE int fd = -1;
    if (!parse_address(words[0], "0", &address))
        return step_broken(seen, words[0]);
    return open_bound(&address, &fd) ? OUTCOME_DONE : step_refused(seen, "bind");
}

/* ADDRESS PORT TEXT: by UDP, then by TCP. */
static enum outcome reach(char **words, struct buf *seen)
{
    struct wasix_address address;
    const struct wasix_bytes text = { words[2], strlen(words[2]) };
    AUTO_CLOSE int datagrams = -1;
    AUTO_CLOSE int stream = -1;
    if (!parse_address(words[0], words[1], &address))
        return step_broken(seen, words[0]);
    if (open_bound(&(struct wasix_address){ WASIX_INET4 }, &datagrams))
        wasix_send_to(datagrams, &text, 1, 0, &address, &(size_t){ 0 });
    bool was_sent = worked(wasix_open(WASIX_INET4, WASIX_STREAM, 0, &stream)) &&
                    worked(wasix_connect(stream, &address)) &&
                    write(stream, text.start, text.len) > 0;
    return was_sent ? OUTCOME_DONE : step_refused(seen, "connect");
}

/* A module has no process name and no boot id, so its "kernel" step reads only the clock. */
static const struct step steps[] = {
    { "hello", 0, step_hello },  { "bind", 1, bind_address },
    { "reach", 3, reach },       { "read", 1, step_read },
    { "write", 2, step_write },  { "link", 2, step_link },
    { "kernel", 1, step_clock }, { "variable", 1, step_variable },
    { "print", 1, step_print },  { 0 },
};

/* wasi-libc does not know WASIX's current folder. Without this chdir, relative paths would lead
 * into the runtime's in-memory root, and every attempt on them would look blocked. */
static bool enter_current_folder(void)
{
    char folder[PATH_MAX] = { 0 };
    return worked(wasix_getcwd(folder, &(size_t){ sizeof folder - 1 })) && chdir(folder) == 0;
}

/* [in FOLDER] STEP... */
int main(int argc, char **argv)
{
    int skipped = argc > 2 && text_equal(argv[1], "in") ? 2 : 0;
    if (skipped ? chdir(argv[2]) < 0 : !enter_current_folder()) {
        perror("cannot enter the current folder");
        return EXIT_FAILURE;
    }
    return steps_serve(steps, argc - skipped, argv + skipped);
}
