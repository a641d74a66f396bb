#include "lib/http/hello.h"

#include "lib/base/error.h"
#include "lib/base/reader.h"

#include <sys/param.h>

enum {
    RECORD_FIRST_TYPE = 20,
    RECORD_HANDSHAKE = 22,
    RECORD_LAST_TYPE = 24,
    CLIENT_HELLO = 1,
    VERSION_AND_RANDOM = 34,
    EXTENSION_SERVER_NAME = 0,
};

/* Looser than a true hello: some servers skip other records first, or take any low version. */
int tls_begins(const char *bytes, size_t len)
{
    if (len > 0 && (bytes[0] < RECORD_FIRST_TYPE || bytes[0] > RECORD_LAST_TYPE))
        return 0;
    if (len < 2)
        return -EAGAIN;
    return bytes[0] == RECORD_HANDSHAKE ? (uint8_t)bytes[1] < 0x10 : bytes[1] == 3;
}

static struct reader inner(struct reader *outer, size_t len)
{
    struct reader part = reader_of(reader_bytes(outer, len), len);
    part.failed = outer->failed;
    return part;
}

static int read_name(struct reader extension, struct buf *name)
{
    struct reader list = inner(&extension, reader_u16(&extension));
    uint8_t type = reader_u8(&list);
    struct reader text = inner(&list, reader_u16(&list));
    TRY(reader_finish(&extension));
    TRY(reader_finish(&list));
    if (type != 0 || text.left == 0 || name->len > 0)
        return -EBADMSG;
    return buf_add(name, text.next, text.left);
}

static int read_hello(struct reader hello, struct buf *name)
{
    reader_bytes(&hello, VERSION_AND_RANDOM);
    reader_bytes(&hello, reader_u8(&hello));  /* the session */
    reader_bytes(&hello, reader_u16(&hello)); /* ciphers */
    reader_bytes(&hello, reader_u8(&hello));  /* compression */
    struct reader extensions = inner(&hello, hello.left > 0 ? reader_u16(&hello) : 0);
    TRY(reader_finish(&hello));
    while (extensions.left > 0 && !extensions.failed) {
        uint16_t type = reader_u16(&extensions);
        struct reader extension = inner(&extensions, reader_u16(&extensions));
        if (type == EXTENSION_SERVER_NAME)
            TRY(read_name(extension, name));
    }
    return reader_finish(&extensions);
}

/* The hello may be spread over any number of records. */
int tls_hello_name(const char *bytes, size_t len, struct buf *name)
{
    AUTO_BUF struct buf joined = { 0 };
    for (struct reader records = reader_of(bytes, MIN(len, HELLO_MAX));;) {
        uint8_t type = reader_u8(&records);
        reader_u16(&records);
        struct reader record = inner(&records, reader_u16(&records));
        if (records.failed)
            return len >= HELLO_MAX ? -EBADMSG : -EAGAIN;
        if (type != RECORD_HANDSHAKE || record.left == 0)
            return -EBADMSG;
        TRY(buf_add(&joined, record.next, record.left));
        if (joined.data[0] != CLIENT_HELLO)
            return -EBADMSG;
        struct reader message = reader_of(joined.data, joined.len);
        struct reader hello = inner(&message, reader_u32(&message) & 0xffffff);
        if (!message.failed)
            return message.left > 0 ? -EBADMSG : read_hello(hello, name);
    }
}
