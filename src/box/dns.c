#include "box/dns.h"

#include "lib/base/error.h"
#include "lib/base/reader.h"

#include <ctype.h>

#define FLAG_RESPONSE 0x8000
#define FLAGS_OPCODE 0x7800
#define FLAG_RECURSION_DESIRED 0x0100
#define FLAG_RECURSION_AVAILABLE 0x0080
#define POINTER_TO_QUESTION 0xc00c
#define LABEL_MAX 63
#define TYPE_A 1
#define CLASS_IN 1
#define SECONDS_TO_LIVE 5

static int read_name(struct reader *reader, char name[DNS_NAME_MAX + 1])
{
    size_t used = 0;
    for (size_t len; (len = reader_u8(reader)) > 0;) {
        const uint8_t *label = reader_bytes(reader, len);
        if (!label || len > LABEL_MAX || used + (used > 0) + len > DNS_NAME_MAX)
            return -EBADMSG;
        if (used > 0)
            name[used++] = '.';
        for (size_t i = 0; i < len; i++) {
            if (!isalnum(label[i]) && label[i] != '-' && label[i] != '_')
                return -EBADMSG;
            name[used++] = (char)tolower(label[i]);
        }
    }
    name[used] = '\0';
    return used > 0 ? 0 : -EBADMSG;
}

int dns_parse_query(const void *packet, size_t len, struct dns_query *query)
{
    struct reader reader = reader_of(packet, len);
    query->id = reader_u16(&reader);
    query->flags = reader_u16(&reader);
    uint16_t questions = reader_u16(&reader);
    reader_bytes(&reader, 3 * sizeof(uint16_t));
    query->question = reader.next;
    size_t before = reader.left;
    TRY(read_name(&reader, query->name));
    uint16_t type = reader_u16(&reader), class = reader_u16(&reader);
    query->question_len = before - reader.left;
    query->wants_address = type == TYPE_A && class == CLASS_IN;
    bool is_query = !(query->flags & (FLAG_RESPONSE | FLAGS_OPCODE));
    return !reader.failed && is_query && questions == 1 ? 0 : -EBADMSG;
}

int dns_write_answer(const struct dns_query *query, uint32_t address, struct buf *out)
{
    buf_put_u16(out, query->id);
    buf_put_u16(out,
                FLAG_RESPONSE | FLAG_RECURSION_AVAILABLE | (query->flags & FLAG_RECURSION_DESIRED));
    buf_put_u16(out, 1);
    buf_put_u16(out, address ? 1 : 0);
    buf_put_u32(out, 0);
    buf_add(out, query->question, query->question_len);
    if (address) {
        buf_put_u16(out, POINTER_TO_QUESTION);
        buf_put_u16(out, TYPE_A);
        buf_put_u16(out, CLASS_IN);
        buf_put_u32(out, SECONDS_TO_LIVE);
        buf_put_u16(out, sizeof address);
        buf_put_u32(out, address);
    }
    return out->failed;
}
