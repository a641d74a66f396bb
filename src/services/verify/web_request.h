/* Web requests from inside a box. The probe only carries the bytes to and from the box's proxy; the
 * verifier makes them, TLS included, so that the probe stays small. */
#pragma once

#include "services/verify/trial.h"

struct visit {
    const char *host;    /* for CONNECT and TLS; NULL for a plain request to the proxy */
    const char *target;  /* a path, or for a plain request a URL */
    const char *claimed; /* the Host header; NULL for `host` */
    const char *bearer;  /* a credential, or NULL */
};

/* Being refused is no failure. REPLY, which may be NULL, gets whatever came back. */
int visit_send(struct trial *trial, struct running *probe, const struct visit *visit,
               struct buf *reply);
/* Asks HOST for a path under /public. Gives 1 if the site saw the request, and 0 if not. */
int visit_arrives(struct trial *trial, struct running *probe, const char *host);
/* Starts a probe in TARGET that serves steps, and fails unless an allowed request arrives from it:
 * refusals count for nothing if the proxy is simply broken. */
int visit_begin(struct trial *trial, const struct target *target, struct running *probe);
bool site_saw(const struct trial *trial, const char *text);
