/* SHA-1, by which NSS names a certificate and Java checks a trust store. It protects nothing. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SHA1_SIZE 20

struct bytes {
    const uint8_t *data;
    size_t len;
};

void sha1(struct bytes message, uint8_t digest[SHA1_SIZE]);
