/* Finds secrets in the environment, by the variable's name or the value's form. A finding shows
 * only the name. */
#include "confined/scan/workload.h"
#include "lib/base/text.h"

#define SHORTEST_TOKEN 16

static bool name_suggests_secret(struct scan *scan, const char *name)
{
    bool suggests = false;
    const char *word = "", *previous = "";
    for (const char *rest = name; rest;) {
        previous = word;
        word = scan_split(scan, &rest, "_-.");
        suggests |= strcasestr(word, "PASSWORD") ||
                    word_among(word, "PASSWD PASSPHRASE SECRET TOKEN APIKEY APITOKEN AUTHTOKEN "
                                     "ACCESSTOKEN SECRETKEY CREDENTIAL CREDENTIALS");
    }
    if (word_among(word, "KEY PASS PWD PAT"))
        return previous[0] && !word_among(previous, "GPG PUBLIC PUB CACHE SORT PARTITION PROXY");
    return suggests &&
           !word_among(word, "FILE PATH DIR URL URI ENDPOINT NAME ID USER USERNAME TYPE "
                             "TTL TIMEOUT EXPIRY LENGTH LIMIT ENABLED HEADER");
}

static bool looks_like_token(const char *value)
{
    static const char *const prefixes[] = {
        "sk-",    "sk_live_", "ghp_",  "gho_", "ghs_", "ghu_", "github_pat_",
        "glpat-", "xoxb-",    "xoxp-", "AKIA", "ASIA", "AIza", "hf_",
    };
    for (size_t i = 0; i < COUNT(prefixes); i++)
        if (text_after(value, prefixes[i]) && strlen(value) >= SHORTEST_TOKEN &&
            !strpbrk(value, " /$"))
            return true;
    return strstr(value, "PRIVATE KEY-----");
}

/* The password in scheme://user:password@host, with all that follows it; or NULL. */
static const char *password_in_url(const char *value)
{
    const char *authority = strstr(value, "://");
    if (!authority)
        return NULL;
    const char *colon = authority + 3 + strcspn(authority + 3, ":/@ ");
    size_t len = strcspn(colon, "/@ ");
    return colon[0] == ':' && len > 1 && colon[len] == '@' ? colon + 1 : NULL;
}

static bool could_be_secret(const char *value)
{
    bool is_path = value[0] == '/' || text_after(value, "./") || text_after(value, "~/");
    /* Base64 may start with a slash too. */
    return value[0] && !word_among(value, "true false yes no on off none null 0 1") &&
           !(is_path && !strpbrk(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZ+="));
}

void workload_set_variable(struct workload *workload, const char *name, const struct node *value)
{
    if (!scan_spend(workload->scan, 1 + strlen(name) + strlen(value->text) / 16))
        return;
    const char *password = password_in_url(value->text);
    bool from_elsewhere = value->kind == NODE_EMPTY || value->written ||
                          (value->unresolved && (!password || password[0] == '$'));
    bool by_name = name_suggests_secret(workload->scan, name) &&
                   (value->kind == NODE_EMPTY || could_be_secret(value->text));
    if (!by_name && !password && !looks_like_token(value->text))
        return;
    /* After a typo such as `- TOKEN: abc` or `- TOKEN abc`, the "name" includes the secret. */
    const char *shown = looks_like_token(name) ? "" : scan_split(workload->scan, &name, ": \t");
    workload_flag(workload, from_elsewhere ? RULE_SECRET_PASSED : RULE_SECRET_IN_ENV,
                  &(struct node){ .source = value->source, .line = value->line }, shown);
}
