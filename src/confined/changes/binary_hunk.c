/* Turns standard input into the lines of a binary patch: deflated, then in git's base 85. */
#include "confined/changes/walk.h"
#include "lib/base/fd.h"

#include <sys/param.h>
#include <zlib.h>

#define LINE_BYTES ((size_t)52)

static void put_line(const uint8_t *bytes, size_t len, struct buf *out)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                 "!#$%&()*+-;<=>?@^_`{|}~";
    char line[2 + LINE_BYTES / 4 * 5], *end = line;
    /* The length, with A for 1. */
    *end++ = digits[9 + len];
    for (size_t at = 0; at < len; at += 4, end += 5) {
        uint32_t word = 0;
        for (size_t i = at; i < at + 4; i++)
            word = word << 8 | (i < len ? bytes[i] : 0);
        for (int i = 4; i >= 0; i--, word /= 85)
            end[i] = digits[word % 85];
    }
    *end++ = '\n';
    buf_add(out, line, (size_t)(end - line));
}

static int put_lines(const uint8_t *bytes, size_t len)
{
    AUTO_BUF struct buf lines = { 0 };
    for (size_t at = 0; at < len; at += LINE_BYTES)
        put_line(bytes + at, MIN(LINE_BYTES, len - at), &lines);
    return lines.failed ?: fd_write_all(STDOUT_FILENO, lines.data, lines.len);
}

int binary_hunk_write(void)
{
    static uint8_t input[64 * KIB], output[1024 * LINE_BYTES];
    static z_stream stream;
    int status = deflateInit(&stream, Z_BEST_SPEED);
    for (bool has_ended = false; status == Z_OK;) {
        if (stream.avail_in == 0 && !has_ended) {
            ssize_t got = TEMP_FAILURE_RETRY(read(STDIN_FILENO, input, sizeof input));
            if (got < 0)
                return last_errno();
            stream.next_in = input;
            stream.avail_in = (uInt)got;
            has_ended = got == 0;
        }
        stream.next_out = output;
        stream.avail_out = sizeof output;
        status = deflate(&stream, has_ended ? Z_FINISH : Z_NO_FLUSH);
        TRY(put_lines(output, sizeof output - stream.avail_out));
    }
    return status == Z_STREAM_END ? fd_write_all(STDOUT_FILENO, "\n", 1) : -EIO;
}
