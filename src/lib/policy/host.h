/* Parses host names and addresses into one canonical spelling, and matches them with patterns. */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HOST_MAX 253

struct authority {
    char host[HOST_MAX + 1]; /* lower case, no final dot; IPv6 canonical and without brackets */
    uint16_t port;           /* 0 if none was given */
    bool is_address;
};

/* Reads "HOST", "HOST:PORT" or "[IPV6]:PORT". Refuses userinfo, anything but ASCII letters, digits,
 * '-' and '_' in a label, empty labels, zones, and every numeric form but plain dotted decimal. */
int authority_parse(const char *text, size_t len, struct authority *authority, struct error *err);
/* As authority_parse, but refuses a port, and an IPv6 address needs no brackets. */
int host_parse(const char *text, struct authority *authority, struct error *err);
/* PATTERN is a host, or "*.name" for every name beneath that one. HOST may be a pattern too. */
bool host_matches(const char *pattern, const char *host);

struct authority_text {
    char text[HOST_MAX + sizeof "*.[]:65535"];
};

/* Formats HOST:PORT so that authority_parse can read it. A PORT of 0 is left out. */
struct authority_text authority_format(const char *host, uint16_t port);

/* The host and port in the URL that a checked policy has under `network.proxy`. */
int proxy_authority(const char *url, struct authority *authority, struct error *err);
