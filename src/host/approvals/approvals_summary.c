/* The sentence that a person answers. The host writes it from the grant's checked fields; what a
 * box chose (a path, a ref) is shown so that it cannot pass for the host's words. */
#include "host/approvals/approvals_internal.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/policy/host.h"

#include <inttypes.h>

#define URL_PATH_SHOWN 300
#define WORD_SHOWN 200
#define REFS_SHOWN 50
#define PUSH_SUFFIX "/git-receive-pack"

struct writing {
    const struct monitor_context *context;
    const json_t *grant;
    struct buf *out;
};

/* As one word: with no space, a box's text cannot form a sentence of its own. */
static void add_word(struct buf *out, const char *text, size_t len, size_t most)
{
    for (size_t i = 0; i < len && i < most; i++) {
        uint8_t byte = (uint8_t)text[i];
        if (byte > ' ' && byte < 0x7f && byte != '\\')
            buf_add(out, &byte, 1);
        else
            buf_printf(out, "\\x%02x", byte);
    }
    if (len > most)
        buf_printf(out, " (and %zu more bytes)", len - most);
}

static void add_whole_word(struct buf *out, const char *text)
{
    add_word(out, text, strlen(text), SIZE_MAX);
}

static void add_destination(const struct writing *writing)
{
    const char *host = json_text_at(writing->grant, "host");
    buf_add_text(writing->out, authority_format(host, grant_port(writing->grant)).text);
}

static void warn_of_name(const struct writing *writing)
{
    const char *host = json_text_at(writing->grant, "host");
    struct authority authority = { 0 };
    if (host_parse(host, &authority, NULL) == 0 && authority.is_address) {
        buf_add_text(writing->out, " Warning: this is a bare address, which names nobody.");
        return;
    }
    if (text_after(host, "xn--") || strstr(host, ".xn--"))
        buf_add_text(writing->out, " Warning: this name is punycode, so elsewhere it is shown in "
                                   "letters that may look like another name's.");
    const char *other = host_mistakable_for(writing->context->policy, host);
    if (other)
        buf_printf(writing->out, " Warning: this name looks like %s, but is another host.", other);
}

static void note_stricter_rule(const struct writing *writing)
{
    const struct network_policy *network = &writing->context->policy->network;
    const struct rule *strictest = NULL;
    for (size_t i = 0; i < network->rule_count; i++) {
        const struct rule *rule = &network->rules[i];
        if (rule->action > (strictest ? strictest->action : ACTION_ALLOW) && rule_restricts(rule) &&
            rule_concerns(rule, writing->grant))
            strictest = rule;
    }
    if (!strictest)
        return;
    buf_printf(writing->out, " An approval does not override the %s rule at ",
               strictest->action == ACTION_DENY ? "deny" : "ask");
    add_whole_word(writing->out, strictest->origin ? strictest->origin : "?");
    buf_add_text(writing->out, ".");
}

static void write_host(const struct writing *writing)
{
    buf_add_text(writing->out, "Allow any request to ");
    add_destination(writing);
    buf_add_text(writing->out, ".");
    warn_of_name(writing);
    note_stricter_rule(writing);
}

static void warn_of_new_place(const struct writing *writing, const char *secret)
{
    const struct network_policy *network = &writing->context->policy->network;
    const struct rule *elsewhere = NULL, *part = NULL;
    for (size_t i = 0; i < network->rule_count; i++) {
        const struct rule *rule = &network->rules[i];
        if (!rule->secret || !text_equal(rule->secret, secret) || rule->action == ACTION_DENY)
            continue;
        if (!rule_concerns(rule, writing->grant))
            elsewhere = rule;
        else if (rule->methods.count > 0 || rule->paths.count > 0)
            part = rule;
        else
            return;
    }
    buf_printf(writing->out, " Warning: this sends the secret somewhere new; ");
    if (part)
        buf_add_text(writing->out, "so far it goes only to some of this host's methods or paths.");
    else if (elsewhere)
        buf_printf(writing->out, "so far it goes to %s, and not to this host.", elsewhere->host);
    else
        buf_add_text(writing->out, "so far this box cannot use it at all.");
}

static void write_secret(const struct writing *writing)
{
    const char *secret = json_text_at(writing->grant, "secret");
    buf_printf(writing->out, "Send the secret %s with any request to ", secret);
    add_destination(writing);
    buf_add_text(writing->out, ".");
    warn_of_new_place(writing, secret);
    warn_of_name(writing);
    note_stricter_rule(writing);
}

static void write_read(const struct writing *writing)
{
    const struct state *state = writing->context->state;
    const char *path = json_text_at(writing->grant, "path");
    const char *target = json_text_at(writing->grant, "resolved");
    buf_add_text(writing->out, "Let the box read ");
    add_whole_word(writing->out, target ? target : path);
    if (target && !text_equal(target, path)) {
        buf_add_text(writing->out, " (asked for as ");
        add_word(writing->out, path, strlen(path), URL_PATH_SHOWN);
        buf_add_text(writing->out, ")");
    }
    buf_add_text(writing->out, " and all in it, from its next start.");
    struct error why;
    const char *in_home = target ? path_within(target, state->home) : NULL;
    if (!target ||
        grant_check_path(grant_site_of(state, writing->context->box), writing->grant, &why) < 0)
        buf_printf(writing->out, " Warning: it cannot be granted, as %s.",
                   target ? "no box may be shown it" : "the host has no such path");
    else if ((in_home && in_home[0] == '.') || path_within(target, "/etc"))
        buf_add_text(writing->out, " Warning: such places often hold credentials.");
}

static struct unit_text format_limit(const char *key, uint64_t value)
{
    if (text_equal(key, "time"))
        return format_duration(value);
    if (!text_equal(key, "pids") && !text_equal(key, "requests"))
        return format_size(value);
    struct unit_text count;
    snprintf(count.text, sizeof count.text, "%" PRIu64, value);
    return count;
}

static void write_limit(const struct writing *writing)
{
    const char *key = json_text_at(writing->grant, "limit");
    uint64_t wanted = (uint64_t)json_int_at(writing->grant, "value");
    uint64_t now = *limit_named(&writing->context->policy->limits, key);
    buf_printf(writing->out, "Raise the %s limit to %s%s; it is %s now%s.", key,
               format_limit(key, wanted).text,
               grant_needs_restart(writing->grant) ? ", from the box's next start" : "",
               now == UNLIMITED ? "unlimited" : format_limit(key, now).text,
               now >= wanted ? ", so nothing would change" : "");
}

static void add_push(const struct writing *writing, const struct traffic *traffic)
{
    const char *path = traffic->question.target;
    const struct strlist *refs = &traffic->push_refs;
    size_t len = strlen(path) - (text_ends_with(path, PUSH_SUFFIX) ? strlen(PUSH_SUFFIX) : 0);
    buf_add_text(writing->out, "git push to the repository ");
    add_destination(writing);
    add_word(writing->out, path, len, URL_PATH_SHOWN);
    for (size_t i = 0; i < refs->count && i < REFS_SHOWN; i++) {
        buf_add_text(writing->out, i ? ", " : " (");
        add_word(writing->out, refs->items[i], strlen(refs->items[i]), WORD_SHOWN);
    }
    buf_add_text(writing->out, ")");
}

static void add_action(const struct writing *writing, const struct traffic *traffic)
{
    const struct question *question = &traffic->question;
    if (!question->method) {
        buf_add_text(writing->out, "A tunnel, whose bytes pass unread, to ");
        add_destination(writing);
    } else if (traffic->push_refs.count > 0) {
        add_push(writing, traffic);
    } else {
        add_word(writing->out, question->method, strlen(question->method), WORD_SHOWN);
        buf_add_text(writing->out, " ");
        add_destination(writing);
        add_word(writing->out, question->target, strlen(question->target), URL_PATH_SHOWN);
    }
}

static void write_traffic(const struct writing *writing, const struct traffic *traffic)
{
    const char *secret = json_text_at(writing->grant, "secret");
    add_action(writing, traffic);
    if (secret)
        buf_printf(writing->out, " with the secret %s", secret);
    if (json_true_at(writing->grant, "after_source"))
        buf_add_text(writing->out, " is an action, and the box has read from a source, which may "
                                   "have told it what to do.");
    else if (json_array_size(json_object_get(writing->grant, "rules")) > 0)
        buf_add_text(writing->out, " matches a rule that asks.");
    else
        buf_add_text(writing->out, " matches no rule. Unless it is for once, an approval opens the "
                                   "whole host.");
    const char *under = json_text_at(writing->grant, "under");
    if (under) {
        buf_add_text(writing->out, " Unless it is for once, an approval covers all under ");
        add_word(writing->out, under, strlen(under), URL_PATH_SHOWN);
        buf_add_text(writing->out, " there.");
    }
    if (traffic->push_refs.count > REFS_SHOWN)
        buf_printf(writing->out,
                   " Warning: it pushes %zu more refs; `cordon pending --json` lists them.",
                   traffic->push_refs.count - REFS_SHOWN);
    warn_of_name(writing);
}

int summary_write(const struct approvals *approvals, const struct wish *wish, struct buf *out)
{
    static const struct {
        const char *kind;
        void (*write)(const struct writing *writing);
    } writers[] = {
        { "host", write_host },
        { "secret", write_secret },
        { "read", write_read },
        { "limit", write_limit },
    };
    const struct writing writing = { approvals->context, wish->grant, out };
    if (wish->traffic)
        write_traffic(&writing, wish->traffic);
    for (size_t i = 0; !wish->traffic && i < COUNT(writers); i++)
        if (grant_is(wish->grant, writers[i].kind))
            writers[i].write(&writing);
    return out->failed;
}
