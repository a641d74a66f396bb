/* Corrects or refuses restrictions that would match nothing, such as those in another tool's
 * syntax, and the paths under `system`. A stored policy is not checked, so that its box still
 * opens. */
#include "lib/policy/merge_internal.h"

#include <fnmatch.h>

struct mistake {
    const char *pattern; /* for fnmatch */
    const char *fix;
};

#define RETYPE "retype it without the space or invisible character"
#define STRAIGHT_QUOTES "these quotes are part of the text; put plain \" quotes around it"

/* Characters that come with text pasted from a word processor or a web page. */
static const struct mistake pasted[] = {
    { "*\xc2\xa0*", "it holds a no-break space; " RETYPE },
    { "*\xe2\x80[\x80-\x8f\xaf]*", RETYPE },
    { "*\xef\xbb\xbf*", RETYPE },
    { "[ \t]*", RETYPE },
    { "*\t*", RETYPE },
    { "*\xe2\x80[\x98\x9c-\x9e]*", STRAIGHT_QUOTES },
    { "*\xe2\x80\x99", STRAIGHT_QUOTES },
    { "[\"'`]*", STRAIGHT_QUOTES },
    { "*[\"`]", STRAIGHT_QUOTES },
    { 0 },
};

static const struct mistake in_file_patterns[] = {
    { "*\\\\*", "folders are parted by /, as in secrets/key.pem; a \\ only goes before a sign that "
                "is meant as it is, such as \\[" },
    { "*{*,*}*", "braces are not expanded; give each its own item, as in [\"*.pem\", \"*.key\"]" },
    { "*,*", "give each its own item, as in [a, b]; write \\, for a comma in a name" },
    { "#*", "this would be a comment; write \\# for a name that starts so" },
    { "- *", "remove the second dash" },
    { "$[{A-Z]*", "variables are not expanded; write the path from the top of the workspace" },
    { 0 },
};

/* These are tested with a slash added on both sides. */
static const struct mistake in_file_paths[] = {
    { "*/../*", "write the path from the top of the workspace, without .." },
    { "*/./*", "write the path without the ., or * for everything" },
    { "*[!/]//[!/]*", "remove the second slash" },
    { 0 },
};

static const struct mistake placeholders[] = {
    { "*/{*}*", "write * for one segment, as in /users/*/keys, and give each choice its own item" },
    { "*/:*", "write * for one segment, as in /users/*/keys" },
    { 0 },
};

/* These are not checked in an allow rule, which must spell a path exactly as it is sent. */
static const struct mistake in_request_paths[] = {
    { "*[{}<>]*", "write * for one segment and ** for several, and give each choice its own item" },
    { "*[][|^]*", "only * and ** are special; give each choice its own item, or percent-encode a "
                  "sign that is meant as it is" },
    { "*/(*)*", "only * and ** are special; remove the brackets" },
    { "*$", "a path matches to its end anyway; remove the $" },
    { "*,/*", "give each its own item, as in [/a, /b]" },
    { 0 },
};

/* The methods of HTTP, of WebDAV and its extensions, and of some well-known servers. */
static const char *const methods[] = {
    /* clang-format off */
    "GET", "HEAD", "POST", "PUT", "DELETE", "PATCH", "OPTIONS", "TRACE", "CONNECT", "QUERY", "ACL",
    "BAN", "BASELINE-CONTROL", "BIND", "CHECKIN", "CHECKOUT", "COPY", "DEBUG", "LABEL", "LINK",
    "LIST", "LOCK", "MERGE", "MKACTIVITY", "MKCALENDAR", "MKCOL", "MKREDIRECTREF", "MKWORKSPACE",
    "MOVE", "NOTIFY", "ORDERPATCH", "PROPFIND", "PROPPATCH", "PURGE", "REBIND", "REPORT", "SEARCH",
    "SUBSCRIBE", "TRACK", "UNBIND", "UNCHECKOUT", "UNLINK", "UNLOCK", "UNSUBSCRIBE", "UPDATE",
    "UPDATEREDIRECTREF", "VERSION-CONTROL",
    /* clang-format on */
};

/* Looks for MISTAKES in TESTED, a prepared copy of TEXT. The message quotes TEXT. */
static int refuse(struct merge *merge, const struct mistake *mistakes, const char *tested,
                  const char *text)
{
    for (; mistakes->pattern; mistakes++)
        if (fnmatch(mistakes->pattern, tested, 0) == 0)
            return fail(merge->err, -EINVAL, "'%.200s' would not match what you mean: %s", text,
                        mistakes->fix);
    return 0;
}

/* Replaces each deliberate escape with letters, so that only backslashes from Windows paths remain.
 * A Windows path has no quote, so in a text with a quote every escape is deliberate. */
static void blank_escapes(char *text)
{
    bool has_quote = strchr(text, '"');
    for (; *text; text++) {
        if (text[0] != '\\' || !text[1] ||
            !(has_quote || strchr(" !#$'(),[]`{}", text[1]) || (unsigned char)text[1] >= 0x80))
            continue;
        text[0] = text[1] = 'x';
    }
}

static bool is_whole_repository(const char *path)
{
    const char *rest = text_after(path + (path[0] == '/'), ".git");
    return rest && (!rest[0] || (rest[0] == '/' && !rest[strspn(rest, "/*")]));
}

static int check_file_pattern(struct merge *merge, const char *path, const char *text)
{
    AUTO_FREE char *plain = strdup(path);
    if (!plain)
        return fail_memory(merge->err);
    blank_escapes(plain);
    TRY(refuse(merge, pasted, plain, text));
    TRY(refuse(merge, in_file_patterns, plain, text));
    AUTO_FREE char *enclosed = text_format("/%s/", plain);
    TRY(enclosed ? refuse(merge, in_file_paths, enclosed, text) : fail_memory(merge->err));
    if (!path[strspn(path, "/ ")] || text_after(path, "//"))
        return fail(merge->err, -EINVAL, "'%.200s' names no file; write * for everything", text);
    if (text_equal(merge->place, "files.hide") && is_whole_repository(path))
        return fail(merge->err, -EINVAL,
                    "hide cannot keep git's history from a box; run it on a copy without .git");
    return 0;
}

static int as_file_pattern(struct merge *merge, const char *text, struct buf *out)
{
    bool is_negated = text[0] == '!';
    const char *path = text + is_negated;
    path += text_after(path, "./") != NULL;
    TRY(check_file_pattern(merge, path, text));
    return buf_printf(out, "%s%s", is_negated ? "!" : "", path);
}

static int as_known_method(struct merge *merge, const char *text, struct buf *out)
{
    struct suggestion suggestion = { .typed = text };
    for (size_t i = 0; i < COUNT(methods); i++) {
        if (strcasecmp(methods[i], text) == 0)
            return 0;
        suggestion_consider(&suggestion, methods[i]);
    }
    if (suggestion.best && strlen(text) > strlen("ALL"))
        return fail(merge->err, -EINVAL, "no request has the method '%.80s'; did you mean %s?",
                    text, suggestion.best);
    return fail(merge->err, -EINVAL,
                "no request has the method '%.80s'; write a list such as [POST, DELETE], or leave "
                "methods out for all",
                text);
}

static int as_path_with_role(struct merge *merge, const char *text, struct buf *out)
{
    return refuse(merge, placeholders, text, text);
}

static int as_plain_path(struct merge *merge, const char *text, struct buf *out)
{
    TRY(refuse(merge, pasted, text, text));
    TRY(refuse(merge, placeholders, text, text));
    if ((text_ends_with(text, "/.*") || text_ends_with(text, "/.+")) && !strstr(text, "**"))
        return fail(merge->err, -EINVAL,
                    "'%.200s' is read as no regular expression; write /** for all below a path, or "
                    "/%%2E* for names that start with a dot",
                    text);
    return refuse(merge, in_request_paths, text, text);
}

static int check_items(struct merge *merge, const struct node *list, text_reader *each)
{
    for (size_t i = 0; !node_is_empty(list) && i < (list->text ? 1 : list->count); i++) {
        const struct node *item = list->text ? list : &list->items[i];
        if (each(merge, item->text, NULL) < 0)
            return node_prefix_error(item, merge->err);
    }
    return 0;
}

static int check_rule(struct merge *merge, const struct node *node, bool allows)
{
    TRY(check_items(merge, node_get(node, "methods"), as_known_method));
    return check_items(merge, node_get(node, "paths"), allows ? as_path_with_role : as_plain_path);
}

static int as_image(struct merge *merge, const char *text, struct buf *out)
{
    static const char *const transports[] = { "oci:", "oci-archive:", "docker-archive:" };
    for (size_t i = 0; i < COUNT(transports); i++)
        if (text_after(text, transports[i]))
            text += strlen(transports[i]);
    bool is_name = text_after(text, "docker://") || text_equal(text, "scratch");
    if (!is_name && strstr(text, "://"))
        return fail(merge->err, -EINVAL, "write the image as docker://NAME, or as a path");
    return is_name ? buf_add_text(out, text) : as_host_path(merge, text, out);
}

static int as_workspace_path(struct merge *merge, const char *text, struct buf *out)
{
    AUTO_BUF struct buf path = { 0 };
    path_add_segments(&path, text);
    TRY(path.failed ? fail_memory(merge->err) : 0);
    if (strchr("/~$", text[0]) || path.len == 0 || strstr(path.data, "/../") ||
        text_ends_with(path.data, "/.."))
        return fail(merge->err, -EINVAL,
                    "'%.200s' must name a file or a folder in the workspace, as in "
                    "requirements.txt",
                    text);
    return buf_add_text(out, path.data + 1);
}

const struct restriction_checks restriction_checks = { as_file_pattern, check_rule, as_image,
                                                       as_workspace_path };
