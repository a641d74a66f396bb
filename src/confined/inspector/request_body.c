#include "confined/inspector/request_body.h"

#include "lib/base/text.h"
#include "lib/base/units.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

/* 8 MiB: the most that RFC 9659 lets an HTTP client use. */
#define ZSTD_WINDOW_LOG 23
#define ZLIB_WANTS_GZIP 16
/* This is curl's default, and what some servers assume of a body with no type. */
#define FORM_TYPE "application/x-www-form-urlencoded"

/* Each decodes one stream, which must be all of IN. -EMSGSIZE if OUT fills up first. */
typedef int decoder(ZSTD_inBuffer in, ZSTD_outBuffer *out);

static int inflate_all(ZSTD_inBuffer in, ZSTD_outBuffer *out, int window_bits)
{
    z_stream stream = {
        .next_in = in.src, .avail_in = in.size, .next_out = out->dst, .avail_out = out->size
    };
    if (inflateInit2(&stream, window_bits) != Z_OK)
        return -ENOMEM;
    int result = inflate(&stream, Z_FINISH);
    out->pos = stream.total_out;
    inflateEnd(&stream);
    if (result == Z_STREAM_END)
        return stream.avail_in == 0 ? 0 : -EBADMSG;
    return result == Z_MEM_ERROR ? -ENOMEM : stream.avail_out == 0 ? -EMSGSIZE : -EBADMSG;
}

static int decode_gzip(ZSTD_inBuffer in, ZSTD_outBuffer *out)
{
    return inflate_all(in, out, MAX_WBITS + ZLIB_WANTS_GZIP);
}

static int decode_deflate(ZSTD_inBuffer in, ZSTD_outBuffer *out)
{
    return inflate_all(in, out, MAX_WBITS);
}

static int decode_zstd(ZSTD_inBuffer in, ZSTD_outBuffer *out)
{
    /* The library would also take its formats from before 1.0, and frames that hold no data. */
    if (in.size < 4 || memcmp(in.src, "\x28\xb5\x2f\xfd", 4) != 0)
        return -EBADMSG;
    unsigned long long declared = ZSTD_getFrameContentSize(in.src, in.size);
    if (declared > out->size && declared < ZSTD_CONTENTSIZE_ERROR)
        return -EMSGSIZE;
    ZSTD_DCtx *context = ZSTD_createDCtx();
    if (!context)
        return -ENOMEM;
    size_t left = ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, ZSTD_WINDOW_LOG);
    if (!ZSTD_isError(left))
        left = ZSTD_decompressStream(context, out, &in);
    ZSTD_freeDCtx(context);
    if (left == 0)
        return in.pos == in.size ? 0 : -EBADMSG;
    return out->pos == out->size ? -EMSGSIZE : -EBADMSG;
}

static const struct encoding {
    const char *name;
    decoder *decode;
} encodings[] = { { "gzip", decode_gzip }, { "deflate", decode_deflate }, { "zstd", decode_zstd } };

static int decode(const char *name, const char *body, size_t len, struct buf *decoded,
                  struct error *err)
{
    const struct encoding *encoding = encodings;
    while (strcasecmp(encoding->name, name) != 0)
        if (++encoding == encodings + COUNT(encodings))
            return fail(err, -EBADMSG,
                        "its Content-Encoding must be one of gzip, deflate and zstd");
    /* All the room is taken at once: a page costs nothing until it is written, and growing would
     * hold two copies. */
    ZSTD_outBuffer out = { buf_reserve(decoded, decoded->limit), decoded->limit };
    int result = out.dst ? encoding->decode((ZSTD_inBuffer){ body, len }, &out) : -ENOMEM;
    if (result == -ENOMEM)
        return fail_memory(err);
    if (result == -EMSGSIZE)
        return fail(err, result, "it is too large: more than %s once it is decompressed",
                    format_size(decoded->limit).text);
    if (result < 0)
        return fail(err, result, "it is not one whole %s stream%s, with nothing after it",
                    encoding->name, encoding->decode == decode_zstd ? " in a window of 8 MiB" : "");
    buf_commit(decoded, out.pos);
    return 0;
}

/* *VALUE stays as it is if there is no such header. */
static int find_header(const struct http_head *head, const char *name, const char **value,
                       struct error *err)
{
    const char *first = http_field(head, name);
    for (size_t i = 0; i < head->field_count; i++)
        if (http_same_name(head->fields[i].name, name) && head->fields[i].value != first)
            return fail(err, -EBADMSG, "its %s header is repeated or misspelled", name);
    if (first && http_is_hop_field(head, name))
        return fail(err, -EBADMSG, "its Connection header names %s", name);
    *value = first ?: *value;
    return 0;
}

/* Whether VALUE is TYPE, with no parameter but a charset of UTF-8. */
static bool is_type(const char *value, const char *type)
{
    if (strncasecmp(value, type, strlen(type)) != 0)
        return false;
    const char *rest = value + strlen(type);
    rest += strspn(rest, " \t");
    if (*rest != ';')
        return !*rest;
    rest += 1 + strspn(rest + 1, " \t");
    return !*rest || strcasecmp(rest, "charset=utf-8") == 0 ||
           strcasecmp(rest, "charset=\"utf-8\"") == 0;
}

/* The broker sends a body of the form type on as JSON. */
static int check_type(const char *type, struct error *err)
{
    if (is_type(type, "application/json") || is_type(type, FORM_TYPE))
        return 0;
    return fail(err, -EBADMSG, "its Content-Type must be application/json, in UTF-8");
}

int request_body_decode(const struct http_head *head, const char **body, size_t *len,
                        struct buf *decoded, struct error *err)
{
    const char *type = FORM_TYPE, *encoding = "identity";
    TRY(find_header(head, "content-type", &type, err));
    TRY(find_header(head, "content-encoding", &encoding, err));
    TRY(check_type(type, err));
    if (strcasecmp(encoding, "identity") == 0)
        return 0;
    TRY(decode(encoding, *body, *len, decoded, err));
    *body = decoded->data;
    *len = decoded->len;
    return 0;
}
