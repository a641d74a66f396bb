#include "lib/changeset/proposal.h"

#include "lib/base/text.h"

#include <ctype.h>

void proposal_free(struct proposal *proposal)
{
    free(take_ptr(&proposal->title));
    free(take_ptr(&proposal->body));
}

/* Drops blank space around the text, and makes each line end a newline. */
static char *tidied(const char *bytes, size_t len, enum escape_mode mode)
{
    AUTO_BUF struct buf text = { 0 };
    while (len > 0 && isspace((unsigned char)bytes[len - 1]))
        len--;
    for (; len > 0 &&
           (bytes[0] == '\n' || bytes[0] == '\r' || (mode == ESCAPE_LINE && bytes[0] == ' '));
         len--)
        bytes++;
    for (const char *end; len > 0 && (end = memchr(bytes, '\r', len)); bytes = end + 1) {
        text_escape(&text, bytes, (size_t)(end - bytes), mode);
        text_escape(&text, "\n", end[1] != '\n', mode);
        len -= (size_t)(end + 1 - bytes);
    }
    text_escape(&text, bytes, len, mode);
    return buf_take(&text);
}

int proposal_parse(const char *bytes, size_t len, struct proposal *proposal, struct error *err)
{
    const char *end = memchr(bytes, '\n', len) ?: bytes + len;
    size_t title_len = (size_t)(end - bytes);
    AUTO_FREE char *title = tidied(bytes, title_len, ESCAPE_LINE);
    AUTO_FREE char *body = tidied(end, len - title_len, ESCAPE_LINES);
    if (!title || !body)
        return fail_memory(err);
    if (!title[0] || strlen(title) > PROPOSAL_TITLE_MAX)
        return fail(err, -EINVAL, "a proposal's title has 1 to %d bytes", PROPOSAL_TITLE_MAX);
    if (strlen(body) > PROPOSAL_BODY_MAX)
        return fail(err, -EINVAL, "a proposal's body has at most %zu bytes", PROPOSAL_BODY_MAX);
    *proposal = (struct proposal){ take_ptr(&title), take_ptr(&body) };
    return 0;
}

static bool is_like_trailer(const char *line)
{
    const char *at = line;
    while (isalnum((unsigned char)*at) || *at == '-')
        at++;
    return (at > line && at[strspn(at, " \t")] == ':') || text_after(line, "(cherry picked from");
}

/* Trailers are in the last paragraph, but git passes over comments and all after a "---" line. */
static const char *find_possible_trailers(const char *body)
{
    if (strstr(body, "\n---") || strstr(body, "\n#") || strstr(body, "\nConflicts:"))
        return body;
    const char *last = body;
    for (const char *gap; (gap = strstr(last, "\n\n"));)
        last = gap + 1;
    return last;
}

int proposal_put_message(const struct proposal *proposal, struct buf *out)
{
    const char *possible = find_possible_trailers(proposal->body);
    buf_printf(out, "%s\n%s", proposal->title, proposal->body[0] ? "\n" : "");
    for (const char *line = proposal->body, *end; *line; line = end + (*end == '\n')) {
        end = strchrnul(line, '\n');
        buf_printf(out, "%s%.*s\n", line >= possible && is_like_trailer(line) ? " " : "",
                   (int)(end - line), line);
    }
    return out->failed;
}
