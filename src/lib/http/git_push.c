#include "lib/http/git_push.h"

#include "lib/base/error.h"
#include "lib/base/text.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"
#define REF_MAX 512

/* Gives 1 and the packet's text, up to a NUL or a line end; or 0 at the end of the commands. */
static int next_packet(struct reader *reader, struct buf *line)
{
    char digits[5] = { 0 };
    const char *bytes = reader_bytes(reader, 4);
    if (!bytes)
        return -EAGAIN;
    memcpy(digits, bytes, 4);
    size_t len = strtoul(digits, NULL, 16);
    if (strspn(digits, HEX_DIGITS) != 4 || (len > 0 && len <= 4))
        return -EBADMSG;
    if (len == 0)
        return 0;
    if (!(bytes = reader_bytes(reader, len - 4)))
        return -EAGAIN;
    buf_reset(line);
    TRY(buf_add(line, bytes, len - 4 - (bytes[len - 5] == '\n')));
    return 1;
}

/* Steps over an object's name and its space. */
static const char *after_id(const char *text, bool *is_null)
{
    size_t len = strspn(text, HEX_DIGITS);
    *is_null = strspn(text, "0") == len;
    return (len == 40 || len == 64) && text[len] == ' ' ? text + len + 1 : NULL;
}

int git_push_refs(const char *bytes, size_t len, struct strlist *refs)
{
    AUTO_BUF struct buf line = { 0 };
    struct reader reader = reader_of(bytes, len);
    int more;
    while ((more = next_packet(&reader, &line)) > 0) {
        if (text_after(buf_text(&line), "shallow "))
            continue;
        bool deletes;
        const char *new_id = after_id(buf_text(&line), &deletes);
        const char *ref = new_id ? after_id(new_id, &deletes) : NULL;
        if (!ref || !ref[0] || strlen(ref) > REF_MAX)
            return -EBADMSG;
        strlist_addf(refs, "%s%s", deletes ? "delete:" : "", ref);
    }
    TRY(more);
    return refs->failed;
}
