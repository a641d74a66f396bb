#include "host/vault/secret_text.h"

#include "host/vault/vault_file.h"
#include "lib/base/text.h"

#include <ctype.h>

int secret_text_check(const char *text, size_t len, struct error *err)
{
    if (len == 0)
        return fail(err, -EINVAL, "the value is empty");
    if (len > SECRET_MAX)
        return fail(err, -EINVAL, "the value is longer than %zu bytes", SECRET_MAX);
    if (memchr(text, '\0', len))
        return fail(err, -EINVAL, "the value holds a NUL byte; if it is UTF-16, save it as UTF-8");
    if (memchr(text, '\n', len) || memchr(text, '\r', len))
        return fail(err, -EINVAL, "the value has several lines, and a header can carry only one");
    for (size_t i = 0; i < len; i++)
        if (iscntrl((uint8_t)text[i]))
            return fail(err, -EINVAL,
                        "byte %zu of the value is a control character, which a header cannot carry",
                        i + 1);
    return 0;
}

int secret_text_clean(struct buf *input, struct error *err)
{
    if (input->failed)
        return fail(err, -EINVAL, "the value is longer than %zu bytes", SECRET_MAX);
    buf_consume(input, (size_t)(text_without_mark(buf_text(input)) - buf_text(input)));
    buf_consume(input, strspn(buf_text(input), " \t\r\n"));
    while (input->len > 0 && isspace((uint8_t)input->data[input->len - 1]))
        input->data[--input->len] = '\0';
    return secret_text_check(buf_text(input), input->len, err);
}
