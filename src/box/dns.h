/* Parses the DNS queries that the stub in names.c accepts, and writes its answers. */
#pragma once

#include "lib/base/buf.h"

#define DNS_NAME_MAX 253

struct dns_query {
    uint16_t id;
    uint16_t flags;
    char name[DNS_NAME_MAX + 1]; /* in lower case */
    bool wants_address;          /* type A, class IN */
    const void *question;        /* as it was sent, in the packet */
    size_t question_len;
};

/* Only a plain query with one question, for a name of letters, digits, '-' and '_'. */
int dns_parse_query(const void *packet, size_t len, struct dns_query *query);
/* ADDRESS is in host order; with 0 the name exists, but has no record of the type. */
int dns_write_answer(const struct dns_query *query, uint32_t address, struct buf *out);
