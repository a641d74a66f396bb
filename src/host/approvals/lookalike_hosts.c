/* Host names that are made to be misread. Only ASCII gets this far. */
#include "host/approvals/approvals_internal.h"
#include "lib/base/text.h"
#include "lib/policy/host.h"

/* Shorter names often differ by one letter by chance. */
#define TYPO_LENGTH_MIN 9

static const char *const well_known[] = {
    "anthropic.com", "openai.com",       "chatgpt.com",    "googleapis.com",
    "google.com",    "github.com",       "gitlab.com",     "githubusercontent.com",
    "bitbucket.org", "npmjs.org",        "npmjs.com",      "yarnpkg.com",
    "pypi.org",      "pythonhosted.org", "crates.io",      "golang.org",
    "rubygems.org",  "debian.org",       "ubuntu.com",     "docker.io",
    "docker.com",    "amazonaws.com",    "huggingface.co", "microsoft.com",
};

struct skeleton {
    char text[HOST_MAX + 1];
};

/* The name with each set of characters that look alike replaced by one of them. */
static struct skeleton skeleton_of(const char *host)
{
    static const struct {
        const char *written;
        char seen;
    } alike[] = {
        { "rn", 'm' }, { "vv", 'w' }, { "0", 'o' }, { "1", 'l' }, { "i", 'l' },
        { "5", 's' },  { "q", 'g' },  { "-", '.' }, { "_", '.' },
    };
    struct skeleton skeleton = { 0 };
    for (size_t len = 0; *host && len < HOST_MAX; len++) {
        size_t i = 0;
        while (i < COUNT(alike) && !text_after(host, alike[i].written))
            i++;
        skeleton.text[len] = i < COUNT(alike) ? alike[i].seen : *host;
        host += i < COUNT(alike) ? strlen(alike[i].written) : 1;
    }
    return skeleton;
}

static bool is_within(const char *host, const char *domain)
{
    size_t len = strlen(host), domain_len = strlen(domain);
    return text_ends_with(host, domain) && (len == domain_len || host[len - domain_len - 1] == '.');
}

static bool resembles(const char *host, const char *known)
{
    if (!strchr(known, '.') || is_within(host, known) || is_within(known, host))
        return false;
    if (strstr(skeleton_of(host).text, skeleton_of(known).text))
        return true;
    for (const char *tail = host; tail && strlen(known) >= TYPO_LENGTH_MIN;
         tail = strchr(tail, '.')) {
        tail += *tail == '.';
        struct suggestion typo = { .typed = tail };
        suggestion_consider(&typo, known);
        if (typo.best && typo.distance == 1)
            return true;
    }
    return false;
}

const char *host_mistakable_for(const struct policy *policy, const char *host)
{
    const char *found = NULL;
    for (size_t i = 0; i < policy->network.rule_count; i++) {
        const char *pattern = policy->network.rules[i].host;
        const char *known = pattern + strspn(pattern, "*.");
        if (text_equal(host, pattern))
            return NULL;
        if (!found && resembles(host, known))
            found = known;
    }
    for (size_t i = 0; !found && i < COUNT(well_known); i++)
        if (resembles(host, well_known[i]))
            found = well_known[i];
    return found;
}
