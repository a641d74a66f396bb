/* What kind of place an IP address is. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* IPv4 is held in its IPv6 form, ::ffff:A.B.C.D. */
struct address {
    uint8_t bytes[16];
};

/* Only the first two can be reached by a rule: the second with `private`. */
enum address_kind {
    ADDRESS_PUBLIC,
    ADDRESS_PRIVATE,
    ADDRESS_LOOPBACK, /* 0.0.0.0 and :: too, which Linux takes for it */
    ADDRESS_LINK_LOCAL,
    ADDRESS_METADATA,
    ADDRESS_RESERVED,
};

/* False unless TEXT is an address. */
bool address_parse(const char *text, struct address *address);
struct address address_from_ipv4(const void *bytes);
bool address_is_ipv4(const struct address *address);
/* An IPv6 address that a translator would turn into an IPv4 one is judged as that one. */
enum address_kind address_classify(const struct address *address);
/* "a loopback address" */
const char *address_kind_name(enum address_kind kind);
