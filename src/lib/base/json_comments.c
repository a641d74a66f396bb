#include "lib/base/json_comments.h"

#include "lib/base/text.h"

/* 0 if no comment starts here, or if the comment never ends. */
static size_t comment_length(const char *text)
{
    if (text_after(text, "//"))
        return strcspn(text, "\r\n");
    const char *end = text_after(text, "/*") ? strstr(text + 2, "*/") : NULL;
    return end ? (size_t)(end - text) + 2 : 0;
}

size_t json_token_length(const char *text)
{
    if (strchr("{}[],:" JSON_SPACE, text[0]))
        return 1;
    if (text[0] != '"')
        return 1 + strcspn(text + 1, "{}[],:\"/" JSON_SPACE);
    size_t len = 1;
    while (text[len] && text[len] != '"')
        len += text[len] == '\\' && text[len + 1] ? 2 : 1;
    return len + (text[len] == '"');
}

void json_blank_comments(char *text)
{
    char *comma = NULL;
    for (size_t len; *text; text += len) {
        len = comment_length(text);
        for (size_t i = 0; i < len; i++)
            text[i] = text[i] == '\n' ? '\n' : ' ';
        if (len > 0)
            continue;
        if (text_after(text, "/*"))
            return;
        len = json_token_length(text);
        if (comma && strchr("]}", *text))
            *comma = ' ';
        if (!strchr(JSON_SPACE, *text))
            comma = *text == ',' ? text : NULL;
    }
}
