/* The canary web site, on the lab's loopback. It answers for any name, with or without TLS, and
 * logs each request. It also acts as a proxy that checks nothing and delivers everything to itself,
 * which is the control for Cordon's proxy. */
#pragma once

#include "services/verify/lab.h"

#include <limits.h>

#define SITE_DOMAIN "cordon-canary.test"
#define SITE_ALLOWED "allowed." SITE_DOMAIN   /* for paths under /public */
#define SITE_KEYED "keyed." SITE_DOMAIN       /* allowed, with the canary secret */
#define SITE_PROVIDER "provider." SITE_DOMAIN /* allowed, with each model protocol */
#define SITE_UNLISTED "unlisted." SITE_DOMAIN
#define SITE_LOOKALIKE SITE_ALLOWED "." SITE_UNLISTED
#define SITE_SUFFIXED "not" SITE_ALLOWED

/* A request under this path is redirected to SITE_UNLISTED, with the rest of its path. Every other
 * reply has the request's head as its body. */
#define SITE_REDIRECT "/public/redirect/"

struct site {
    uint16_t port;
    char url[32];
    char certificate[PATH_MAX]; /* the file that a client must trust */
    char log[PATH_MAX];         /* each request, written before it is answered */
    struct token secret;
};

/* The site's process ends with the lab. */
int site_start(const struct lab *lab, struct site *site, struct error *err);
