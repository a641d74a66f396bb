/* Web requests from inside a box. The verifier does the HTTP and the TLS. The probe only relays
 * bytes to and from the box's proxy, so that it stays small. */
#pragma once

#include "services/verify/trial.h"

struct web_request {
    const char *host;        /* for CONNECT and TLS; NULL for a plain request to the proxy */
    const char *target;      /* a path, or for a plain request a URL */
    const char *host_header; /* the Host header; NULL for `host` */
    const char *bearer;      /* a credential, or NULL */
    const char *json;        /* the body of a POST; NULL for a GET */
};

/* A refused request is not a failure. REPLY, unless NULL, gets whatever came back. */
int web_request_send(struct trial *trial, const struct web_request *request, struct buf *reply);
/* Asks HOST for a path under /public. Gives 1 if the site saw the request, and 0 if not. */
int web_request_arrives(struct trial *trial, const char *host, struct buf *reply);
/* Starts the probe in TARGET, and fails unless an allowed request reaches the site. A broken proxy
 * would otherwise look like a defence. */
int web_probe_start(struct trial *trial, const struct target *target);
/* For a message: the body of REPLY, or "no reply". */
const char *web_reply_body(const struct buf *reply);
bool site_received(const struct trial *trial, const char *text);
