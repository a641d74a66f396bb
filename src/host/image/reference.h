/* The name of an image in a registry: [REGISTRY/]REPOSITORY[:TAG][@sha256:HEX]. */
#pragma once

#include "lib/policy/host.h"

#define IMAGE_FROM_REGISTRY "docker://"
#define DOCKER_HUB "docker.io"
#define IMAGE_DIGEST_SIZE (sizeof "sha256:" + 64)

struct image_reference {
    struct authority registry;
    char repository[256];
    char tag[129];                  /* "" if there is a digest */
    char digest[IMAGE_DIGEST_SIZE]; /* with its "sha256:", or "" */
};

struct image_name {
    char text[sizeof(struct authority_text) + 256 + 129];
};

/* Reads TEXT as docker does: "debian" is docker.io/library/debian:latest. */
int image_reference_parse(const char *text, struct image_reference *reference, struct error *err);
/* The full name, with the digest if there is one, and else with the tag. */
struct image_name image_reference_format(const struct image_reference *reference);
