/* Shows how Cordon reads HTTP messages, so that a test can compare that with another parser. Each
 * comes on standard input behind its length, and gets one line: "-" unless it is whole and sound,
 * else its parts and what is left over, in hexadecimal. */
#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "lib/http/body.h"

#include <stdio.h>
#include <sys/param.h>

static void print_part(const char *bytes, size_t len)
{
    for (size_t i = 0; i < len; i++)
        printf("%02x", (uint8_t)bytes[i]);
    putchar(' ');
}

static void print_text(const char *text)
{
    print_part(text, strlen(text));
}

static int read_content(struct reader *rest, struct http_body body, struct buf *content)
{
    while (!body.ended && rest->left > 0) {
        ssize_t used = http_body_skip(&body, (const char *)rest->next, rest->left);
        TRY(used);
        reader_bytes(rest, (size_t)used);
        size_t len = MIN(body.content, rest->left);
        buf_add(content, reader_bytes(rest, len), len);
        http_body_took(&body, len);
    }
    return body.ended || body.until_close ? 0 : -EAGAIN;
}

static void show(const char *bytes, size_t len, bool is_reply)
{
    AUTO(http_head_free) struct http_head head = { 0 };
    AUTO_BUF struct buf content = { 0 };
    int size = (is_reply ? http_parse_reply : http_parse_request)(bytes, len, &head, NULL);
    struct reader rest = reader_of(bytes, len);
    if (size <= 0 || !reader_bytes(&rest, (size_t)size) ||
        read_content(&rest, is_reply ? http_reply_body(&head, "GET") : http_request_body(&head),
                     &content) < 0) {
        puts("-");
        return;
    }
    char status[12];
    snprintf(status, sizeof status, "%u", head.status);
    print_text(is_reply ? status : head.method);
    print_text(is_reply ? head.reason : head.target);
    print_part(content.data, content.len);
    print_part((const char *)rest.next, rest.left);
    for (size_t i = 0; i < head.field_count; i++) {
        print_text(head.fields[i].name);
        print_text(head.fields[i].value);
    }
    putchar('\n');
}

int main(int argc, char **argv)
{
    AUTO_BUF struct buf input = { 0 };
    if (argc != 2 || fd_read_all(STDIN_FILENO, &input) < 0)
        return EXIT_FAILURE;
    for (struct reader messages = reader_of(input.data, input.len); messages.left > 0;) {
        size_t len;
        const char *bytes = reader_blob(&messages, &len);
        if (messages.failed)
            return EXIT_FAILURE;
        show(bytes, len, text_equal(argv[1], "reply"));
    }
    return EXIT_SUCCESS;
}
