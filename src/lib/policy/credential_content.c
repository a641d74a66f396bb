/* Finds credentials in a file's content, withholds the lines that hold them, and puts those
 * back. */
#include "lib/base/text.h"
#include "lib/policy/credentials.h"

#include <ctype.h>

/* This line is a comment in every format whose lines are withheld. */
#define WITHHELD_LINE "# cordon withheld a line here, and puts it back at apply"

/* Words in the names of secret settings. A short word must not be the end of a longer one. */
#define SHORT_WORD_MAX 4
static const char *const secret_words[] = {
    "_auth",       "apikey", "authident", "authorization", "credential", "credentials",
    "extraheader", "key",    "otp",       "pass",          "passphrase", "passwd",
    "password",    "pat",    "pwd",       "secret",        "token",
};

static const char *const key_starts[] = { "AGE-SECRET-KEY-1", "PuTTY-User-Key-File-" };
static const char *const login_marks[] = {
    "\"access_token\"",
    "\"auths\"",
    "\"bearer\"",
    "\"client_secret\"",
    "\"github-oauth\"",
    "\"gitlab-token\"",
    "\"http-basic\"",
    "\"private_key\"",
    "\"refresh_token\"",
    "\"SecretAccessKey\"",
    "<packageSourceCredentials",
};

static const char *find(const struct buf *content, const char *text)
{
    return memmem(buf_text(content), content->len, text, strlen(text));
}

static bool has_private_key(const struct buf *content)
{
    return find(content, "PRIVATE KEY-----") || find(content, "PRIVATE KEY BLOCK-----") ||
           find(content, key_starts[0]) || find(content, key_starts[1]);
}

static bool has_key_or_login(const struct buf *content)
{
    for (size_t i = 0; i < COUNT(login_marks); i++)
        if (find(content, login_marks[i]))
            return true;
    return has_private_key(content);
}

/* True if the whole file is a key. Source code or notes that only quote a key do not count. */
static bool is_key(const struct buf *content)
{
    const char *text = buf_text(content);
    text += strspn(text, " \t\r\n");
    if (text[0] == '{')
        return find(content, "\"service_account\"") ? find(content, "\"private_key\"") != NULL
                                                    : find(content, "\"authorized_user\"") != NULL;
    bool starts_like_key = text_after(text, "-----BEGIN ") || text_after(text, "Bag Attributes") ||
                           text_after(text, "# created: ") || text_after(text, key_starts[0]) ||
                           text_after(text, key_starts[1]);
    return starts_like_key && has_private_key(content);
}

/* Windows' tools may write UTF-16. Content that could not be tested counts as a credential. */
static bool test_as_text(bool (*test)(const struct buf *), const struct buf *content)
{
    AUTO_BUF struct buf text = { 0 };
    int result = buf_add(&text, buf_text(content), content->len) ?: text_decode(&text);
    return (result < 0 && result != -EILSEQ) || test(&text) || test(content);
}

static bool has_login_in_url(const char *line)
{
    for (const char *url = line; (url = strstr(url, "://"));) {
        bool is_ssh = url - line >= 3 && text_after(url - 3, "ssh");
        url += strlen("://");
        size_t len = strcspn(url, "/ \t\r\n\"'");
        if (memchr(url, '@', len) && (!is_ssh || url[strcspn(url, ":@")] == ':'))
            return true;
    }
    return false;
}

/* REST starts inside a setting's name. Gives the value that follows it, or NULL. The forms are
 * name=value, name: value, yarn's "name" "value", and, if IS_OPTION, "--name", "value". */
static const char *value_after(const char *rest, bool is_option)
{
    while (isalnum((unsigned char)*rest) || (*rest && strchr("._-", *rest)))
        rest++;
    size_t gap = strspn(rest, "\"' \t");
    bool is_quoted = strcspn(rest, "\"'") < gap && strcspn(rest, " \t") < gap;
    if (rest[gap] == '=' || rest[gap] == ':' || (is_option && gap > 0 && rest[gap] == ','))
        return rest + gap + 1 + strspn(rest + gap + 1, "\"' \t");
    return is_quoted && isalnum((unsigned char)rest[gap]) ? rest + gap : NULL;
}

/* True for a value that is not a secret: true, false, a variable such as "${NPM_TOKEN}" that has no
 * default, or the end of an agent's permission such as "Bash(gh auth token:*)". */
static bool is_plain_value(const char *text)
{
    const char *value = text_after(text, "Bearer ") ?: text;
    const char *end = text_after(value, "${") ? strchr(value, '}') : NULL;
    const char *fallback = end ? memchr(value, '-', (size_t)(end - value)) : NULL;
    if (end)
        return !fallback || fallback + 1 == end;
    end = text_after(value, "true") ?: text_after(value, "false") ?: text_after(value, "*)");
    return end && !isalnum((unsigned char)*end);
}

static bool sets_secret(const char *line, const char *word)
{
    size_t len = strlen(word);
    for (const char *at = line; (at = strcasestr(at, word)); at++) {
        bool starts_word = at == line || !isalpha((unsigned char)at[-1]) ||
                           (isupper((unsigned char)at[0]) && islower((unsigned char)at[-1]));
        bool ends_word = !isalpha((unsigned char)at[len]) ||
                         (isupper((unsigned char)at[len]) && islower((unsigned char)at[len - 1]));
        const char *value = value_after(at + len, at > line && at[-1] == '-');
        if ((starts_word || len > SHORT_WORD_MAX) && ends_word && value && !is_plain_value(value))
            return true;
    }
    return false;
}

static bool is_secret(const char *line)
{
    for (size_t i = 0; i < COUNT(secret_words); i++)
        if (sets_secret(line, secret_words[i]))
            return true;
    /* Bundler names a login for its host, as in BUNDLE_GEMS__EXAMPLE__COM. */
    return has_login_in_url(line) ||
           (text_after(line, "BUNDLE_") && strstr(line, "__") && !strstr(line, "BUILD__"));
}

/* Iterates over lines. A secret line includes the lines that continue it or are indented under
 * it. */
struct lines {
    const char *rest;
    const char *start;
    size_t len; /* with the newline */
    bool is_secret;
    int failed;
};

static size_t line_length(const char *text)
{
    size_t len = strcspn(text, "\n");
    return len + (text[len] == '\n');
}

static bool continues(const struct lines *lines)
{
    const char *end = lines->start + lines->len;
    while (end > lines->start && (end[-1] == '\n' || end[-1] == '\r'))
        end--;
    return (end > lines->start && end[-1] == '\\') ||
           strspn(lines->start + lines->len, " \t") > strspn(lines->start, " \t");
}

static bool next_line(struct lines *lines)
{
    lines->start = lines->rest;
    lines->len = line_length(lines->start);
    AUTO_FREE char *line = strndup(lines->start, lines->len);
    lines->failed = line ? lines->failed : -ENOMEM;
    lines->is_secret = line && is_secret(line);
    while (lines->is_secret && lines->start[lines->len] && continues(lines))
        lines->len += line_length(lines->start + lines->len);
    lines->rest += lines->len;
    return lines->len > 0;
}

static enum secrecy withhold_lines(const struct buf *content, struct buf *shown)
{
    /* A binary file, or one that was not read to its end, cannot be checked line by line. */
    if (content->len >= CREDENTIAL_READ_MAX || strlen(buf_text(content)) != content->len ||
        has_private_key(content))
        return SECRECY_WHOLE;
    bool has_secret = false;
    struct lines lines = { buf_text(content) };
    while (next_line(&lines)) {
        has_secret |= lines.is_secret;
        if (lines.is_secret)
            buf_add_text(shown, WITHHELD_LINE "\n");
        else
            buf_add(shown, lines.start, lines.len);
    }
    return lines.failed || shown->failed ? SECRECY_WHOLE
           : has_secret                  ? SECRECY_LINES
                                         : SECRECY_NONE;
}

enum secrecy credential_classify(const struct credential *row, const struct buf *content,
                                 struct buf *shown)
{
    if (row->test == HAS_SECRET_LINES)
        return withhold_lines(content, shown);
    bool is_withheld = row->test == IF_SECRET_LINE ? withhold_lines(content, shown) != SECRECY_NONE
                       : row->test == IF_HAS_KEY   ? test_as_text(has_key_or_login, content)
                       : row->test == IF_IS_KEY    ? test_as_text(is_key, content)
                                                   : true;
    return is_withheld ? SECRECY_WHOLE : SECRECY_NONE;
}

bool credential_withholds_lines(const char *path, const struct buf *content, struct buf *shown)
{
    const struct credential *row = credential_named(path, false, false);
    return row && row->test == HAS_SECRET_LINES && withhold_lines(content, shown) == SECRECY_LINES;
}

static bool next_secret(struct lines *lines)
{
    while (next_line(lines))
        if (lines->is_secret)
            return true;
    return false;
}

/* True if TEXT has no sections or nesting, so that a line means the same anywhere in it. */
static bool is_flat(const char *text)
{
    for (size_t len; (len = line_length(text)) > 0; text += len)
        if (strchr(" \t[", text[0]) || memchr(text, '\\', len))
            return false;
    return true;
}

/* For a file that has lost its WITHHELD_LINE comments: npm drops them when it saves settings. */
static int append_secrets(struct lines *secrets, struct buf *out)
{
    while (next_secret(secrets)) {
        if (out->len > 0 && out->data[out->len - 1] != '\n')
            buf_add_text(out, "\n");
        buf_add(out, secrets->start, secrets->len);
    }
    return secrets->failed ?: out->failed;
}

int credential_restore(const struct buf *original, const struct buf *edited, struct buf *out)
{
    struct lines secrets = { buf_text(original) };
    const char *line = buf_text(edited);
    if (strlen(line) != edited->len)
        return -EINVAL;
    for (size_t len; (len = line_length(line)) > 0; line += len) {
        const char *rest = text_after(line, WITHHELD_LINE);
        if (!rest || (rest[0] && rest[0] != '\n' && rest[0] != '\r')) {
            buf_add(out, line, len);
            continue;
        }
        if (!next_secret(&secrets))
            return secrets.failed ?: -EINVAL;
        buf_add(out, secrets.start, secrets.len);
        if (line[len] && secrets.start[secrets.len - 1] != '\n')
            buf_add_text(out, "\n");
    }
    if (!secrets.start && is_flat(buf_text(original)) && is_flat(buf_text(edited)))
        return append_secrets(&secrets, out);
    return next_secret(&secrets) ? -EINVAL : secrets.failed ?: out->failed;
}
