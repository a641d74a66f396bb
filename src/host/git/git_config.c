#include "host/git/git_config.h"

#include "host/git/git.h"
#include "lib/base/text.h"

#include <fnmatch.h>

struct allowed_key {
    const char *key;
    bool is_url;
};

static const struct allowed_key allowed_keys[] = {
    { "user.name" },
    { "user.email" },
    { "core.autocrlf" },
    { "core.eol" },
    { "core.filemode" },
    { "core.quotepath" },
    { "core.safecrlf" },
    { "core.sparsecheckout" },
    { "core.sparsecheckoutcone" },
    { "core.symlinks" },
    { "core.whitespace" },
    { "index.sparse" },
    { "init.defaultbranch" },
    { "pull.ff" },
    { "pull.rebase" },
    { "push.default" },
    { "push.autosetupremote" },
    { "extensions.objectformat" },
    { "extensions.partialclone" },
    { "branch.*.merge" },
    { "branch.*.rebase" },
    { "branch.*.remote", true },
    { "remote.*.fetch" },
    { "remote.*.promisor" },
    { "remote.*.partialclonefilter" },
    { "remote.*.url", true },
    { "remote.*.pushurl", true },
    { "submodule.active" },
    { "submodule.*.active" },
    { "submodule.*.url", true },
};

/* The copy has other inodes and change times than the index remembers. The objects are mounted
 * read-only, so gc would only copy them. */
static const char preamble[] = "[core]\n"
                               "\tbare = false\n"
                               "\tlogallrefupdates = true\n"
                               "\tcheckstat = minimal\n"
                               "\ttrustctime = false\n"
                               "[gc]\n"
                               "\tauto = 0\n";

/* A key with no value is true. */
static const char *value_of(const char *field)
{
    const char *newline = strchr(field, '\n');
    return newline ? newline + 1 : "true";
}

const char *git_config_value(const struct buf *listing, const char *key)
{
    const char *value = NULL;
    for (const char *field = NULL; (field = git_next_field(listing, field));) {
        const char *rest = text_after(field, key);
        if (rest && (rest[0] == '\n' || !rest[0]))
            value = value_of(field);
    }
    return value;
}

int git_config_subsections(const struct buf *listing, const char *section, struct strlist *names)
{
    for (const char *field = NULL; (field = git_next_field(listing, field));) {
        const char *dot = text_after(field, section);
        const char *end = dot && dot[0] == '.' ? memrchr(dot, '.', strcspn(dot, "\n")) : NULL;
        if (!end || end == dot)
            continue;
        AUTO_FREE char *name = strndup(dot + 1, (size_t)(end - dot - 1));
        if (!name)
            return -ENOMEM;
        if (!strlist_has(names, name))
            TRY(strlist_add(names, name));
    }
    return 0;
}

void url_without_credentials(struct buf *out, const char *url)
{
    const char *mark = strstr(url, "://");
    /* "helper::address" may be a whole command line. */
    if (text_after(url + strcspn(url, ":/["), "::"))
        return;
    const char *authority = mark ? mark + 3 : url;
    buf_add(out, url, (size_t)(authority - url));
    /* A colon that is not followed by a port starts a password, which may contain a slash. */
    size_t user_len = strcspn(authority, ":/@");
    const char *rest = authority + user_len;
    bool has_password = mark && rest[0] == ':' && rest[1 + strspn(rest + 1, "0123456789")] != '/';
    const char *at =
        memrchr(authority, '@', has_password ? strlen(authority) : strcspn(authority, "/"));
    /* Over ssh the user name is an account. In other URLs it may be a token. */
    if (at && (!mark || text_after(url, "ssh://") || text_after(url, "git+ssh://")))
        buf_printf(out, "%.*s@", (int)user_len, authority);
    const char *host = at ? at + 1 : authority;
    buf_add(out, host, mark ? strcspn(host, "?#") : strlen(host));
}

static void put_quoted(struct buf *out, const char *text, size_t len)
{
    buf_add_text(out, "\"");
    for (size_t i = 0; i < len; i++) {
        if (strchr("\"\\\n", text[i]))
            buf_add_text(out, "\\");
        buf_add(out, text[i] == '\n' ? "n" : &text[i], 1);
    }
    buf_add_text(out, "\"");
}

void git_config_put(struct buf *out, const char *key, const char *value)
{
    const char *first = strchr(key, '.'), *last = strrchr(key, '.');
    buf_printf(out, "[%.*s", (int)(first - key), key);
    if (first != last) {
        buf_add_text(out, " ");
        put_quoted(out, first + 1, (size_t)(last - first - 1));
    }
    buf_printf(out, "]\n\t%s = ", last + 1);
    put_quoted(out, value, strlen(value));
    buf_add_text(out, "\n");
}

static const struct allowed_key *find_allowed_key(const char *key)
{
    /* A remote may be named by its URL, credentials and all. */
    for (size_t i = 0; i < COUNT(allowed_keys) && !strstr(key, "://"); i++)
        if (fnmatch(allowed_keys[i].key, key, 0) == 0)
            return &allowed_keys[i];
    return NULL;
}

/* The listing has the user's own settings and the repository's. `git config KEY VALUE` fails if one
 * file has both. Only the keys of remotes, branches and submodules may hold lists. */
static bool is_overridden(const struct buf *listing, const char *key, const char *field)
{
    return strchr(key, '.') == strrchr(key, '.') && !text_after(key, "submodule.") &&
           git_config_value(listing, key) != value_of(field);
}

int git_config_carry(const struct buf *listing, struct buf *out)
{
    for (const char *field = NULL; (field = git_next_field(listing, field));) {
        AUTO_FREE char *key = strndup(field, strcspn(field, "\n"));
        AUTO_BUF struct buf url = { 0 };
        const struct allowed_key *allowed = key ? find_allowed_key(key) : NULL;
        if (allowed && allowed->is_url)
            url_without_credentials(&url, value_of(field));
        if (!key || url.failed)
            return -ENOMEM;
        if (allowed && !is_overridden(listing, key, field))
            git_config_put(out, key, allowed->is_url ? buf_text(&url) : value_of(field));
    }
    return out->failed;
}

int git_config_clean(const struct buf *listing, struct buf *out)
{
    bool extended = git_config_value(listing, "extensions.objectformat") ||
                    git_config_value(listing, "extensions.partialclone");
    buf_printf(out, "[core]\n\trepositoryformatversion = %d\n%s", extended, preamble);
    return git_config_carry(listing, out);
}
