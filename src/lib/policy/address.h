/* Parses IP addresses, and classifies them as public, private, loopback and so on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* IPv4 is held in its IPv6 form, ::ffff:A.B.C.D. */
struct address {
    uint8_t bytes[16];
};

/* A rule can allow a public address, or with `private: true` a private one. It allows no other. */
enum address_kind {
    ADDRESS_PUBLIC,
    ADDRESS_PRIVATE,
    ADDRESS_LOOPBACK, /* also 0.0.0.0 and ::, which Linux treats as loopback */
    ADDRESS_LINK_LOCAL,
    ADDRESS_METADATA,
    ADDRESS_RESERVED,
};

/* False unless TEXT is an address. */
bool address_parse(const char *text, struct address *address);
struct address address_from_ipv4(const void *bytes);
bool address_is_ipv4(const struct address *address);
/* A NAT64 address is classified as the IPv4 address inside it. */
enum address_kind address_classify(const struct address *address);
/* For messages, such as "a loopback address". */
const char *address_kind_name(enum address_kind kind);
