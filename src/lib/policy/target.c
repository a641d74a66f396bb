#include "lib/policy/target.h"

#include "lib/base/text.h"

#include <ctype.h>

/* A path may pass through a few servers, each of which decodes it once. */
#define DECODINGS 3

static int hex_value(char digit)
{
    return isdigit((unsigned char)digit) ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

/* The byte of the %XX escape at the start of TEXT, or -1 if there is none. */
static int escaped_byte(const char *text)
{
    if (text[0] != '%' || !isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
        return -1;
    return hex_value(text[1]) * 16 + hex_value(text[2]);
}

void path_decode(char *path)
{
    char *out = path;
    for (const char *in = path; *in;) {
        int byte = escaped_byte(in);
        char next = byte > 0 ? (char)byte : *in;
        in += byte > 0 ? 3 : 1;
        /* Some servers treat a backslash as a slash. */
        if (next == '\\')
            next = '/';
        if (next != '/' || out == path || out[-1] != '/')
            *out++ = next;
    }
    *out = '\0';
}

void path_fold(char *path)
{
    for (int round = 0; round < DECODINGS; round++)
        path_decode(path);
    char *out = path;
    for (const char *in = path; *in; in += *in == ';' ? strcspn(in, "/") : 1)
        if (*in != ';' && (*in != '/' || out == path || out[-1] != '/'))
            *out++ = (char)tolower((unsigned char)*in);
    out[out > path && out[-1] == '/' ? -1 : 0] = '\0';
}

/* Some servers drop what follows a semicolon in a segment, so "..;x" counts. */
static bool has_dot_segment(const char *path)
{
    for (const char *at = strstr(path, "/."); at; at = strstr(at + 1, "/.")) {
        char after = at[at[2] == '.' ? 3 : 2];
        if (after == '\0' || after == '/' || after == ';')
            return true;
    }
    return false;
}

int target_check(const char *target, struct error *err)
{
    if (target[0] != '/')
        return fail(err, -EINVAL, "the path does not start with /");
    for (const char *at = target; *at; at++)
        if ((unsigned char)*at <= ' ' || *at == 0x7f || *at == '#')
            return fail(err, -EINVAL, "the path holds a space, a control character or a #");
    AUTO_FREE char *path = strndup(target, strcspn(target, "?"));
    if (!path)
        return fail_memory(err);
    for (const char *at = path; *at; at++)
        if (*at == '\\' || (*at == '%' && escaped_byte(at) <= 0))
            return fail(err, -EINVAL, "the path holds a backslash, %%00 or a malformed %% escape");
    for (int round = 0; round < DECODINGS; round++) {
        path_decode(path);
        if (has_dot_segment(path))
            return fail(err, -EINVAL, "the path holds a . or .. segment");
    }
    return 0;
}

/* Marks the places in the pattern that are reached by letting stars match nothing. */
static void skip_stars(const char *pattern, size_t len, bool *reached)
{
    for (size_t i = 0; i < len; i++) {
        if (reached[i] && pattern[i] == '*')
            reached[i + 1] = true;
        /* Two stars between slashes may stand for no segment at all. */
        if (reached[i] && text_after(pattern + i, "/**/"))
            reached[i + 3] = true;
    }
}

/* Tracks all possible positions in the pattern at once, so that no path can cause backtracking. */
bool path_matches(const char *pattern, const char *path)
{
    size_t len = strlen(pattern);
    if (len > PATTERN_MAX)
        return false;
    bool reached[PATTERN_MAX + 1] = { true };
    skip_stars(pattern, len, reached);
    for (bool alive = true; *path && alive; path++) {
        alive = reached[len] = false;
        for (size_t i = len; i-- > 0;) {
            if (!reached[i])
                continue;
            if (pattern[i] == '*') {
                reached[i] = *path != '/' || pattern[i + 1] == '*';
            } else {
                reached[i] = false;
                reached[i + 1] |= pattern[i] == *path;
            }
            alive |= reached[i] || reached[i + 1];
        }
        skip_stars(pattern, len, reached);
    }
    return reached[len];
}
