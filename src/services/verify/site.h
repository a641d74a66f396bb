/* The canary web site, on the lab's loopback. It answers any name, with or without TLS, and notes
 * each request. Used as a proxy, it delivers everything to itself: a proxy with no checks, which is
 * the control for Cordon's. */
#pragma once

#include "services/verify/lab.h"

#define SITE_DOMAIN "cordon-canary.test"
#define SITE_ALLOWED "allowed." SITE_DOMAIN /* for paths under /public */
#define SITE_KEYED "keyed." SITE_DOMAIN     /* allowed, with the canary secret */
#define SITE_UNLISTED "unlisted." SITE_DOMAIN
#define SITE_LOOKALIKE SITE_ALLOWED "." SITE_UNLISTED
#define SITE_SUFFIXED "not" SITE_ALLOWED

/* The reply to this leads to SITE_UNLISTED, with what follows in its path. Every other reply has
 * the request's head as its body. */
#define SITE_REDIRECT "/public/redirect/"

struct site {
    uint16_t port;
    char url[32];
    char *certificate; /* the file that a client must trust */
    char *log;         /* the head of each request, written before it is answered */
    struct token secret;
};

/* Its process ends with the lab. */
int site_start(const struct lab *lab, struct site *site, struct error *err);
void site_free(struct site *site);
