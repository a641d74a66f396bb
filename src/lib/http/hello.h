/* The first bytes of a TLS connection, for tunnels, whose TLS does not end at the gate. */
#pragma once

#include "lib/base/buf.h"

#define HELLO_MAX (64 * KIB)

/* Whether a server might take these first bytes for TLS: 1, 0, or -EAGAIN. */
int tls_begins(const char *bytes, size_t len);
/* Appends the server name of the ClientHello at BYTES to NAME, if it has one. -EAGAIN if it is not
 * all there yet; -EBADMSG if it is no ClientHello, is too large, or names more than one server. */
int tls_hello_name(const char *bytes, size_t len, struct buf *name);
