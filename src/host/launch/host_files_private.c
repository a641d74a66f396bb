/* Looks for credentials in the host's settings. It knows only their usual forms, so it is the
 * second line of defence, after the choice of files. */
#include "host/launch/host_files_internal.h"
#include "lib/base/text.h"

#define BLANKS " \t"
#define QUOTES "\"'"

bool has_url_with_login(const char *text)
{
    for (const char *at = text; (at = strstr(at, "://"));) {
        at += strlen("://");
        if (at[strcspn(at, "@/ \t\n")] == '@')
            return true;
    }
    return false;
}

/* As in `api_key = 123` or `"password": "abc"`. A variable is no value. */
static bool sets_credential(const char *line)
{
    static const char *const endings[] = {
        "password", "secret",     "token", "apikey", "api_key",
        "api-key",  "access_key", "_auth", "_pat",
    };
    for (size_t i = 0; i < COUNT(endings); i++)
        for (const char *at = line; (at = strcasestr(at, endings[i]));) {
            at += strlen(endings[i]);
            at += strspn(at, BLANKS QUOTES);
            if (*at && strchr("=:", *at) && !strchr("$#", at[1 + strspn(at + 1, BLANKS QUOTES)]))
                return true;
        }
    return false;
}

/* Outside apt's files, a line that starts with "//" is more likely npm's, with a token. */
static bool is_private_line(const char *path, const char *line)
{
    bool is_for_apt = text_after(path, "/etc/apt/");
    line += strspn(line, BLANKS);
    if (strchr("#;", line[0]) || (is_for_apt && line[0] == '/'))
        return false;
    return has_url_with_login(line) || sets_credential(line) || strstr(line, "PRIVATE KEY-----") ||
           (is_for_apt && (strcasestr(line, "proxy") || strcasestr(line, "password")));
}

int holds_private_setting(const char *path, const struct buf *content)
{
    AUTO_FREE char *text = strdup(buf_text(content));
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (is_private_line(path, line))
            return true;
    return text ? false : -ENOMEM;
}

/* A module's other settings have no usual form, and hold licence keys and servers' passwords. */
static bool loads_php_module(const char *line)
{
    const char *rest = text_after(line, "extension") ?: text_after(line, "zend_extension");
    return rest && rest[strspn(rest, BLANKS)] == '=';
}

/* In an edited file, a comment may be an earlier login. */
static bool is_no_comment(const char *line)
{
    return line[0] != '#';
}

static int keep_lines(struct buf *content, bool (*is_kept)(const char *line))
{
    AUTO_FREE char *text = strdup(buf_text(content));
    buf_reset(content);
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && (rest || line[0]);)
        if (is_kept(line + strspn(line, BLANKS)))
            buf_printf(content, "%s\n", line);
    return text ? content->failed : -ENOMEM;
}

int filter_edited_file(const char *path, struct buf *content)
{
    if (text_after(path, "/etc/php/"))
        return keep_lines(content, loads_php_module);
    if (!text_after(path, "/etc/R/") && !text_after(path, "/etc/java"))
        return 0;
    if (strlen(buf_text(content)) == content->len)
        TRY(keep_lines(content, is_no_comment));
    return holds_private_setting(path, content);
}
