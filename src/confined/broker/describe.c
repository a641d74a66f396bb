/* What a person is shown of a request that may be held: its preview, and a git push's refs. The
 * broker takes both from the bytes that it would send. */
#include "confined/broker/exchange.h"
#include "lib/base/text.h"
#include "lib/http/git_push.h"
#include "lib/policy/target.h"

#include <inttypes.h>
#include <sys/param.h>

#define PREVIEW_PART_MAX KIB
/* Short, because some clients send their body only once they have a reply. */
#define BODY_WAIT_MS 2000

static void add_part(struct buf *preview, const char *bytes, size_t len, uint64_t whole_len)
{
    if (preview->len > 0 && whole_len > 0)
        buf_add_text(preview, " ");
    buf_add(preview, bytes, len);
    if (whole_len > len)
        buf_printf(preview, " (and %" PRIu64 " more bytes)", whole_len - len);
}

static void preview_query(struct exchange *exchange)
{
    const char *query = strchrnul(exchange->request.target, '?');
    buf_reset(&exchange->preview);
    add_part(&exchange->preview, query, MIN(strlen(query), PREVIEW_PART_MAX), strlen(query));
}

int preview_write(struct exchange *exchange, const char *calls)
{
    size_t len = calls ? strlen(calls) : 0;
    const char *bytes = calls ?: body_peek(exchange, PREVIEW_PART_MAX, &len);
    if (!bytes)
        return -ENOMEM;
    preview_query(exchange);
    add_part(&exchange->preview, bytes, len,
             calls ? len : MAX(body_length(exchange), exchange->request.length));
    if (!exchange->holds_whole_body && exchange->upload.chunked)
        buf_add_text(&exchange->preview, " (and a rest of unknown size)");
    return exchange->preview.failed;
}

static int read_start(struct exchange *exchange)
{
    int result = body_hold(exchange, PREVIEW_PART_MAX);
    if (result < 0 || (result == 0 && !exchange->timed_out))
        return result;
    exchange_set_timer(exchange, 0);
    TRY(preview_write(exchange, NULL));
    return authorize(exchange);
}

static int read_push(struct exchange *exchange)
{
    struct strlist *refs = &exchange->report.push_refs;
    int is_all = body_hold(exchange, GIT_PUSH_HEADER_MAX);
    TRY(is_all);
    size_t len;
    const char *bytes = body_peek(exchange, GIT_PUSH_HEADER_MAX, &len);
    int result = !bytes || http_field(&exchange->request, "content-encoding")
                     ? -EBADMSG
                     : git_push_refs(bytes, len, refs);
    if (result < 0)
        strlist_free(refs);
    if (result == -EAGAIN && !is_all)
        return 0;
    /* Before a large push, git sends an empty one to try its login. */
    if (refs->count == 0)
        TRY(strlist_add(refs, result < 0 ? UNREADABLE_REFS : "nothing"));
    preview_query(exchange);
    return exchange->preview.failed ?: authorize(exchange);
}

/* A push's summary shows no method, so only a POST may be described as a push. */
static bool is_push(const struct exchange *exchange)
{
    AUTO_FREE char *path = strdup(exchange->path);
    if (!path || exchange->upload.ended || !text_equal(exchange->request.method, "POST"))
        return false;
    path_decode(path);
    return strcasestr(path, "/git-receive-pack");
}

int describe(struct exchange *exchange)
{
    exchange->step = is_push(exchange) ? read_push : read_start;
    if (exchange->step == read_start)
        exchange_set_timer(exchange, BODY_WAIT_MS);
    return 0;
}
