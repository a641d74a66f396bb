/* The sentence that a person answers. The host writes it from the grant's checked fields; what a
 * box chose (a path, a ref) is shown so that it cannot pass for the host's words. */
#include "host/approvals/approvals_internal.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/policy/host.h"
#include "lib/policy/verdict.h"

#include <inttypes.h>

#define URL_PATH_SHOWN 300
#define WORD_SHOWN 200
#define REFS_SHOWN 50
#define PUSH_SUFFIX "/git-receive-pack"

struct summary {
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

static void add_destination(const struct summary *summary)
{
    const char *host = json_text_at(summary->grant, "host");
    buf_add_text(summary->out, authority_format(host, grant_port(summary->grant)).text);
}

static void warn_of_name(const struct summary *summary)
{
    const char *host = json_text_at(summary->grant, "host");
    struct authority authority = { 0 };
    if (host_parse(host, &authority, NULL) == 0 && authority.is_address) {
        buf_add_text(summary->out, " Warning: this is a bare address, which names nobody.");
        return;
    }
    if (text_after(host, "xn--") || strstr(host, ".xn--"))
        buf_add_text(summary->out, " Warning: this name is punycode, so elsewhere it is shown in "
                                   "letters that may look like another name's.");
    const char *other = host_mistakable_for(summary->context->policy, host);
    if (other)
        buf_printf(summary->out, " Warning: this name looks like %s, but is another host.", other);
}

static void note_stricter_rule(const struct summary *summary)
{
    const struct network_policy *network = &summary->context->policy->network;
    const struct rule *strictest = NULL;
    for (size_t i = 0; i < network->rule_count; i++) {
        const struct rule *rule = &network->rules[i];
        if (rule->action > (strictest ? strictest->action : ACTION_ALLOW) && rule_restricts(rule) &&
            rule_concerns(rule, summary->grant))
            strictest = rule;
    }
    if (!strictest)
        return;
    buf_printf(summary->out, " An approval does not override the %s rule at ",
               strictest->action == ACTION_DENY ? "deny" : "ask");
    add_whole_word(summary->out, strictest->origin ? strictest->origin : "?");
    buf_add_text(summary->out, ".");
}

static void write_host(const struct summary *summary)
{
    buf_add_text(summary->out, "Allow any request to ");
    add_destination(summary);
    buf_add_text(summary->out, ".");
    warn_of_name(summary);
    note_stricter_rule(summary);
}

static void warn_of_new_place(const struct summary *summary, const char *secret)
{
    const struct network_policy *network = &summary->context->policy->network;
    const struct rule *elsewhere = NULL, *part = NULL;
    for (size_t i = 0; i < network->rule_count; i++) {
        const struct rule *rule = &network->rules[i];
        if (!rule->secret || !text_equal(rule->secret, secret) || rule->action == ACTION_DENY)
            continue;
        if (!rule_concerns(rule, summary->grant))
            elsewhere = rule;
        else if (rule->methods.count > 0 || rule->paths.count > 0)
            part = rule;
        else
            return;
    }
    buf_printf(summary->out, " Warning: this sends the secret somewhere new; ");
    if (part)
        buf_add_text(summary->out, "so far it goes only to some of this host's methods or paths.");
    else if (elsewhere)
        buf_printf(summary->out, "so far it goes to %s, and not to this host.", elsewhere->host);
    else
        buf_add_text(summary->out, "so far this box cannot use it at all.");
}

static void write_secret(const struct summary *summary)
{
    const char *secret = json_text_at(summary->grant, "secret");
    buf_printf(summary->out, "Send the secret %s with any request to ", secret);
    add_destination(summary);
    buf_add_text(summary->out, ".");
    warn_of_new_place(summary, secret);
    warn_of_name(summary);
    note_stricter_rule(summary);
}

static void write_read(const struct summary *summary)
{
    const struct state *state = summary->context->state;
    const char *path = json_text_at(summary->grant, "path");
    const char *target = json_text_at(summary->grant, "resolved");
    buf_add_text(summary->out, "Let the box read ");
    add_whole_word(summary->out, target ? target : path);
    if (target && !text_equal(target, path)) {
        buf_add_text(summary->out, " (asked for as ");
        add_word(summary->out, path, strlen(path), URL_PATH_SHOWN);
        buf_add_text(summary->out, ")");
    }
    buf_add_text(summary->out, " and all in it, from its next start.");
    struct error why;
    const char *in_home = target ? path_within(target, state->home) : NULL;
    if (!target ||
        grant_check_path(grant_site_of(state, summary->context->box), summary->grant, &why) < 0)
        buf_printf(summary->out, " Warning: it cannot be granted, as %s.",
                   target ? "no box may be shown it" : "the host has no such path");
    else if ((in_home && in_home[0] == '.') || path_within(target, "/etc"))
        buf_add_text(summary->out, " Warning: such places often hold credentials.");
}

static struct unit_text format_limit(const char *key, uint64_t value)
{
    if (text_equal(key, "time"))
        return format_duration(value);
    if (text_equal(key, "cost"))
        return format_dollars(value);
    if (text_equal(key, "memory") || text_equal(key, "disk") || text_equal(key, "upload"))
        return format_size(value);
    struct unit_text count;
    snprintf(count.text, sizeof count.text, "%" PRIu64, value);
    return count;
}

static void write_limit(const struct summary *summary)
{
    const char *key = json_text_at(summary->grant, "limit");
    uint64_t wanted = (uint64_t)json_int_at(summary->grant, "value");
    uint64_t now = *limit_named(&summary->context->policy->limits, key);
    buf_printf(summary->out, "Raise the %s limit to %s%s%s; it is %s now%s.", key,
               format_limit(key, wanted).text, text_equal(key, "cost") ? " US dollars" : "",
               grant_needs_restart(summary->grant) ? ", from the box's next start" : "",
               now == UNLIMITED ? "unlimited" : format_limit(key, now).text,
               now >= wanted ? ", so nothing would change" : "");
}

static void write_tool(const struct summary *summary)
{
    const char *tool = json_text_at(summary->grant, "tool"), *slash = strchr(tool, '/');
    if (slash)
        buf_printf(summary->out, "Let the box call the tool %s of the MCP server %.*s.", slash + 1,
                   (int)(slash - tool), tool);
    else
        buf_printf(summary->out,
                   "Let the box use %s at its model's provider. Warning: a tool that fetches a URL "
                   "or calls a server can send the box's data to any host.",
                   tool);
}

static void write_sudo(const struct summary *summary)
{
    buf_printf(summary->out,
               "Give the box sudo from its next start, which `cordon resume %s` makes: root inside "
               "the box, and a system that it can change. It gains nothing outside.",
               summary->context->box->name);
}

static void add_push(const struct summary *summary, const struct traffic *traffic)
{
    const char *path = traffic->question.target;
    const struct strlist *refs = &traffic->push_refs;
    size_t len = strlen(path) - (text_ends_with(path, PUSH_SUFFIX) ? strlen(PUSH_SUFFIX) : 0);
    buf_add_text(summary->out, "git push to the repository ");
    add_destination(summary);
    add_word(summary->out, path, len, URL_PATH_SHOWN);
    for (size_t i = 0; i < refs->count && i < REFS_SHOWN; i++) {
        buf_add_text(summary->out, i ? ", " : " (");
        add_word(summary->out, refs->items[i], strlen(refs->items[i]), WORD_SHOWN);
    }
    buf_add_text(summary->out, ")");
}

static void add_action(const struct summary *summary, const struct traffic *traffic)
{
    const struct question *question = &traffic->question;
    if (!question->method) {
        buf_add_text(summary->out, "A tunnel, whose bytes pass unread, to ");
        add_destination(summary);
    } else if (traffic->push_refs.count > 0) {
        add_push(summary, traffic);
    } else {
        add_word(summary->out, question->method, strlen(question->method), WORD_SHOWN);
        buf_add_text(summary->out, " ");
        add_destination(summary);
        add_word(summary->out, question->target, strlen(question->target), URL_PATH_SHOWN);
    }
}

static void write_traffic(const struct summary *summary, const struct traffic *traffic)
{
    const char *secret = json_text_at(summary->grant, "secret");
    add_action(summary, traffic);
    if (secret)
        buf_printf(summary->out, " with the secret %s", secret);
    bool reaches_any_host = false;
    for (size_t i = 0; i < traffic->tools.count; i++) {
        reaches_any_host |= text_ends_with(traffic->tools.items[i], TO_ANY_HOST);
        buf_add_text(summary->out, i ? " and the tool " : ", using the tool ");
        add_whole_word(summary->out, traffic->tools.items[i]);
        buf_add_text(summary->out, ",");
    }
    if (json_true_at(summary->grant, "after_source"))
        buf_add_text(summary->out, " is an action, and the box has read from a source, which may "
                                   "have told it what to do.");
    else if (json_array_size(json_object_get(summary->grant, "rules")) > 0)
        buf_add_text(summary->out, " matches a rule that asks.");
    else if (traffic->tools.count > 0)
        buf_add_text(summary->out, " needs approval. Unless it is for once, an approval covers "
                                   "every such use, whatever its arguments.");
    else
        buf_add_text(summary->out, " matches no rule. Unless it is for once, an approval opens the "
                                   "whole host.");
    const char *under = json_text_at(summary->grant, "under");
    if (under) {
        buf_add_text(summary->out, " Unless it is for once, an approval covers all under ");
        add_word(summary->out, under, strlen(under), URL_PATH_SHOWN);
        buf_add_text(summary->out, " there.");
    }
    if (reaches_any_host)
        buf_add_text(summary->out, " Warning: the provider could send the box's data to any host.");
    if (traffic->push_refs.count > REFS_SHOWN)
        buf_printf(summary->out,
                   " Warning: it pushes %zu more refs; `cordon pending --json` lists them.",
                   traffic->push_refs.count - REFS_SHOWN);
    warn_of_name(summary);
}

int summary_write(const struct monitor_context *context, const struct hold_request *wanted,
                  struct buf *out)
{
    static const struct {
        const char *kind;
        void (*write)(const struct summary *summary);
    } writers[] = {
        { "host", write_host },   { "secret", write_secret }, { "read", write_read },
        { "limit", write_limit }, { "tool", write_tool },     { "sudo", write_sudo },
    };
    const struct summary summary = { context, wanted->grant, out };
    if (wanted->traffic)
        write_traffic(&summary, wanted->traffic);
    for (size_t i = 0; !wanted->traffic && i < COUNT(writers); i++)
        if (grant_is(wanted->grant, writers[i].kind))
            writers[i].write(&summary);
    return out->failed;
}
