#include "lib/policy/address.h"

#include <arpa/inet.h>
#include <string.h>

struct range {
    const char *start;
    unsigned bits;
    enum address_kind kind;
};

/* The first range that matches decides. An address that matches none is reserved. */
static const struct range ipv4_ranges[] = {
    { "169.254.169.254", 32, ADDRESS_METADATA },
    { "100.100.100.200", 32, ADDRESS_METADATA }, /* Alibaba */
    { "168.63.129.16", 32, ADDRESS_METADATA },   /* Azure */
    { "192.0.0.192", 32, ADDRESS_METADATA },     /* Oracle */
    { "0.0.0.0", 32, ADDRESS_LOOPBACK },
    { "127.0.0.0", 8, ADDRESS_LOOPBACK },
    { "169.254.0.0", 16, ADDRESS_LINK_LOCAL },
    { "10.0.0.0", 8, ADDRESS_PRIVATE },
    { "172.16.0.0", 12, ADDRESS_PRIVATE },
    { "192.168.0.0", 16, ADDRESS_PRIVATE },
    { "100.64.0.0", 10, ADDRESS_PRIVATE }, /* carriers, and overlay networks */
    { "198.18.0.0", 15, ADDRESS_PRIVATE }, /* benchmarks, and some VPN clients */
    { "0.0.0.0", 8, ADDRESS_RESERVED },
    { "192.0.0.0", 24, ADDRESS_RESERVED },
    { "192.88.99.0", 24, ADDRESS_RESERVED },
    { "192.0.2.0", 24, ADDRESS_RESERVED }, /* this and the next two: documentation */
    { "198.51.100.0", 24, ADDRESS_RESERVED },
    { "203.0.113.0", 24, ADDRESS_RESERVED },
    { "224.0.0.0", 3, ADDRESS_RESERVED }, /* multicast, and all above it */
    { "0.0.0.0", 0, ADDRESS_PUBLIC },
    { 0 },
};

static const struct range ipv6_ranges[] = {
    { "fd00:ec2::", 32, ADDRESS_METADATA },       /* AWS */
    { "fd20:ce::254", 128, ADDRESS_METADATA },    /* Google */
    { "fd00:c1::a9fe:0", 112, ADDRESS_METADATA }, /* Oracle */
    { "fd00:a9fe:a9fe::", 48, ADDRESS_METADATA }, /* Akamai */
    { "fd00:42::42", 128, ADDRESS_METADATA },     /* Scaleway */
    { "::", 127, ADDRESS_LOOPBACK },
    { "fe80::", 10, ADDRESS_LINK_LOCAL },
    { "fc00::", 7, ADDRESS_PRIVATE },
    { "2001::", 23, ADDRESS_RESERVED },     /* Teredo and other protocols */
    { "2002::", 16, ADDRESS_RESERVED },     /* 6to4 */
    { "2001:db8::", 32, ADDRESS_RESERVED }, /* this and the next: documentation */
    { "3fff::", 20, ADDRESS_RESERVED },
    { "2000::", 3, ADDRESS_PUBLIC },
    { 0 },
};

#define IPV4_OFFSET 12

struct address address_from_ipv4(const void *bytes)
{
    struct address address = { { [10] = 0xff, [11] = 0xff } };
    memcpy(address.bytes + IPV4_OFFSET, bytes, sizeof(struct in_addr));
    return address;
}

bool address_parse(const char *text, struct address *address)
{
    struct in_addr ipv4;
    if (inet_pton(AF_INET, text, &ipv4) != 1)
        return inet_pton(AF_INET6, text, address->bytes) == 1;
    *address = address_from_ipv4(&ipv4);
    return true;
}

static bool is_in_range(const struct address *address, const char *start, unsigned bits)
{
    struct address first;
    if (!address_parse(start, &first))
        return false;
    if (!strchr(start, ':'))
        bits += IPV4_OFFSET * 8;
    size_t whole = bits / 8;
    return memcmp(address->bytes, first.bytes, whole) == 0 &&
           (bits % 8 == 0 || (address->bytes[whole] ^ first.bytes[whole]) >> (8 - bits % 8) == 0);
}

bool address_is_ipv4(const struct address *address)
{
    return is_in_range(address, "0.0.0.0", 0);
}

enum address_kind address_classify(const struct address *address)
{
    struct address effective = *address;
    if (is_in_range(address, "64:ff9b::", 96))
        effective = address_from_ipv4(address->bytes + IPV4_OFFSET);
    const struct range *range = address_is_ipv4(&effective) ? ipv4_ranges : ipv6_ranges;
    for (; range->start; range++)
        if (is_in_range(&effective, range->start, range->bits))
            return range->kind;
    return ADDRESS_RESERVED;
}

const char *address_kind_name(enum address_kind kind)
{
    static const char *const names[] = {
        [ADDRESS_PUBLIC] = "a public address",
        [ADDRESS_PRIVATE] = "a private address",
        [ADDRESS_LOOPBACK] = "a loopback address",
        [ADDRESS_LINK_LOCAL] = "a link-local address",
        [ADDRESS_METADATA] = "a cloud metadata address",
        [ADDRESS_RESERVED] = "a reserved address",
    };
    return names[kind];
}
