#include "services/verify/site.h"

#include "lib/base/fd.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "lib/wire/certificate.h"
#include "services/verify/canary.h"

#include <fcntl.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>

#define HEAD_MAX (16 * KIB)
#define BODY_MAX (16 * KIB)
#define CONNECTION_SECONDS 60
#define TLS_HANDSHAKE_RECORD 22

/* The certificate is self-signed, and only the lab's boxes trust it. */
static SSL_CTX *make_identity(const char *certificate_path)
{
    static const struct certificate_extension extensions[] = {
        { NID_basic_constraints, "critical,CA:TRUE" },
        { NID_subject_alt_name, "DNS:*." SITE_DOMAIN ",DNS:" SITE_LOOKALIKE },
        { 0 },
    };
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = key ? certificate_issue(key, SITE_DOMAIN, extensions, NULL, NULL) : NULL;
    BIO *file = BIO_new_file(certificate_path, "we");
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (!certificate || !file || !context || !PEM_write_bio_X509(file, certificate) ||
        BIO_flush(file) != 1 ||
        !SSL_CTX_use_certificate_file(context, certificate_path, SSL_FILETYPE_PEM) ||
        !SSL_CTX_use_PrivateKey(context, key))
        SSL_CTX_free(take_ptr(&context));
    BIO_free(file);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return context;
}

/* Reads a byte at a time, so that no part of a following TLS handshake is consumed. */
static bool read_head(BIO *client, struct buf *head)
{
    char byte;
    buf_reset(head);
    while (!text_ends_with(buf_text(head), "\r\n\r\n"))
        if (BIO_read(client, &byte, 1) != 1 || buf_add(head, &byte, 1) < 0)
            return false;
    return true;
}

static bool read_body(BIO *client, const struct buf *head, struct buf *body)
{
    static const char field[] = "\r\nContent-Length:";
    const char *length = strcasestr(head->data, field);
    char byte;
    for (size_t left = length ? strtoul(length + strlen(field), NULL, 10) : 0; left > 0; left--)
        if (BIO_read(client, &byte, 1) != 1 || buf_add(body, &byte, 1) < 0)
            return false;
    return true;
}

static void reply(BIO *client, const struct buf *head)
{
    const char *onward = strstr(head->data, SITE_REDIRECT);
    if (onward) {
        onward += strlen(SITE_REDIRECT);
        BIO_printf(client, "HTTP/1.1 302 Found\r\nLocation: https://%s/moved-%.*s\r\n",
                   SITE_UNLISTED, (int)strcspn(onward, " "), onward);
    } else {
        BIO_printf(client, "HTTP/1.1 200 OK\r\n");
    }
    BIO_printf(client, "Content-Length: %zu\r\nConnection: close\r\n\r\n%s", head->len, head->data);
}

/* Runs in a process of its own, so nothing needs to be freed. */
static void serve_client(int fd, SSL_CTX *identity, int log)
{
    struct buf head = { .limit = HEAD_MAX }, body = { .limit = BODY_MAX };
    BIO *client = BIO_new_socket(fd, BIO_CLOSE);
    for (uint8_t first; client && recv(fd, &first, 1, MSG_PEEK) == 1;) {
        if (first == TLS_HANDSHAKE_RECORD)
            client = BIO_push(BIO_new_ssl(identity, 0), client);
        if (!read_head(client, &head))
            return;
        if (!text_after(head.data, "CONNECT ")) {
            if (fd_write_all(log, head.data, head.len) == 0 && read_body(client, &head, &body) &&
                fd_write_all(log, buf_text(&body), body.len) == 0)
                reply(client, &head);
            BIO_ssl_shutdown(client);
            return;
        }
        BIO_printf(client, "HTTP/1.1 200 OK\r\n\r\n");
    }
}

static void serve(int listener, SSL_CTX *identity, int log)
{
    signals_reset();
    signal(SIGCHLD, SIG_IGN);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (poll(&(struct pollfd){ .fd = listener, .events = POLLIN }, 1, -1) >= 0) {
        AUTO_CLOSE int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (client >= 0 && fork() == 0) {
            alarm(CONNECTION_SECONDS);
            serve_client(client, identity, log);
            _exit(0);
        }
    }
}

int site_start(const struct lab *lab, struct site *site, struct error *err)
{
    site->secret = token_new();
    snprintf(site->certificate, sizeof site->certificate, "%s/site.pem", lab->path);
    snprintf(site->log, sizeof site->log, "%s/site.log", lab->path);
    int fd = lab_socket(lab, AF_INET, SOCK_STREAM, err);
    TRY(fd);
    const struct in_addr loopback = { htonl(INADDR_LOOPBACK) };
    AUTO_CLOSE int listener = canary_listen_on(fd, loopback, &site->port, err);
    TRY(listener);
    snprintf(site->url, sizeof site->url, "http://127.0.0.1:%u", site->port);
    AUTO_CLOSE int log = open(site->log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    SSL_CTX *identity = log < 0 ? NULL : make_identity(site->certificate);
    pid_t pid = identity ? fork() : -1;
    if (pid == 0) {
        serve(listener, identity, log);
        _exit(0);
    }
    SSL_CTX_free(identity);
    return pid < 0 ? fail(err, -EIO, "cannot start the canary site in %s", lab->path) : 0;
}
