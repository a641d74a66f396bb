/* Looks up and classifies the header fields of a parsed head. */
#include "lib/base/text.h"
#include "lib/http/head.h"

#include <ctype.h>

bool http_is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t';
}

bool http_is_token_char(uint8_t byte)
{
    bool is_letter = (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
    return is_letter || (byte && strchr("-0123456789!#$%&'*+.^_`|~", byte));
}

bool http_is_value_char(uint8_t byte)
{
    return byte == '\t' || (byte >= ' ' && byte != 0x7f);
}

bool http_same_name(const char *name, const char *known)
{
    for (; *name && *known; name++, known++)
        if (tolower((uint8_t)*name) != *known && !(strchr("-_", *name) && strchr("-_", *known)))
            return false;
    return *name == *known;
}

bool http_name_among(const char *name, const char *const *known)
{
    while (*known && !http_same_name(name, *known))
        known++;
    return *known;
}

const char *http_field(const struct http_head *head, const char *name)
{
    for (size_t i = 0; i < head->field_count; i++)
        if (strcasecmp(head->fields[i].name, name) == 0)
            return head->fields[i].value;
    return NULL;
}

static bool list_has(const char *list, const char *word)
{
    size_t word_len = strlen(word);
    for (const char *at = list; *at; at += strspn(at, ", \t")) {
        size_t len = strcspn(at, ", \t");
        if (len == word_len && strncasecmp(at, word, len) == 0)
            return true;
        at += len;
    }
    return false;
}

bool http_lists(const struct http_head *head, const char *name, const char *word)
{
    for (size_t i = 0; i < head->field_count; i++)
        if (strcasecmp(head->fields[i].name, name) == 0 && list_has(head->fields[i].value, word))
            return true;
    return false;
}

bool http_is_hop_field(const struct http_head *head, const char *name)
{
    static const char *const always[] = {
        "connection", "content-length",    "http2-settings", "keep-alive", "te",
        "trailer",    "transfer-encoding", "upgrade",        NULL,
    };
    return http_name_among(name, always) || strncasecmp(name, "proxy-", strlen("proxy-")) == 0 ||
           http_lists(head, "connection", name);
}

bool http_keeps_alive(const struct http_head *head)
{
    return !head->is_http10 && !http_lists(head, "connection", "close");
}

bool http_is_websocket(const struct http_head *head)
{
    bool may_be = head->method ? text_equal(head->method, "GET") && !head->is_http10 &&
                                     head->framing != HTTP_CHUNKED && head->length == 0
                               : head->status == 101;
    return may_be && http_lists(head, "upgrade", "websocket") &&
           http_lists(head, "connection", "upgrade");
}
