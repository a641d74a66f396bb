/* Turning the bytes of a file into text. This is separate from text.c because iconv loads modules,
 * which a static program cannot do. */
#include "lib/base/error.h"
#include "lib/base/text.h"

#include <iconv.h>

static int convert(struct buf *bytes, const char *encoding)
{
    /* Each unit of two bytes gives three at most. */
    size_t left = bytes->len, size = left / 2 * 3, room = size;
    AUTO_BUF struct buf text = { .limit = size + 1 };
    char *in = bytes->data, *out = buf_reserve(&text, size);
    iconv_t converter = iconv_open("UTF-8//IGNORE", encoding);
    if ((intptr_t)converter == -1)
        return last_errno();
    int result = !out ? -ENOMEM : iconv(converter, &in, &left, &out, &room) == 0 ? 0 : -EILSEQ;
    iconv_close(converter);
    if (out) {
        buf_commit(&text, size - room);
        text.limit = bytes->limit > text.limit ? bytes->limit : text.limit;
        buf_free(bytes);
        *bytes = text;
        text = (struct buf){ 0 };
    }
    return result;
}

int text_decode(struct buf *bytes)
{
    /* As YAML defines it, UTF-16 starts with its mark, or with ASCII and so with one zero byte. */
    const uint8_t *start = (const uint8_t *)buf_text(bytes);
    unsigned first = bytes->len < 2 ? 0 : start[0] << 8 | start[1];
    int result = 0;
    if (first == 0xfffe || (first && !start[1]))
        result = convert(bytes, "UTF-16LE");
    else if (first == 0xfeff || (first && !start[0]))
        result = convert(bytes, "UTF-16BE");
    buf_consume(bytes, (size_t)(text_without_mark(buf_text(bytes)) - buf_text(bytes)));
    return result;
}

int text_decode_preload(void)
{
    /* One module has both byte orders. It stays loaded while this converter is open. */
    return (intptr_t)iconv_open("UTF-8", "UTF-16") == -1 ? last_errno() : 0;
}
