#include "confined/inspector/uses.h"

#include "lib/base/text.h"
#include "lib/http/head.h"

#include <ctype.h>
#include <stdio.h>

/* Bounds the time that it takes to leave out repeated uses. */
#define MENTIONS_MAX 10000

static int add(struct walk *walk, const char *name, struct tool_use use)
{
    if (++walk->mentions > MENTIONS_MAX)
        return fail(walk->err, -EMSGSIZE, "it names tools and URLs more than %d times",
                    MENTIONS_MAX);
    struct snake_name snake = snake_case(name);
    use.name = snake.text;
    walk->facts->has_hidden_input = true;
    return facts_add_tool(walk->facts, &use, walk->err);
}

int use_add(struct walk *walk, const char *name, enum tool_class class)
{
    return add(walk, name, (struct tool_use){ class });
}

const char *url_place(const json_t *url, struct authority *place)
{
    const char *text = member_text(url) ?: "", *secure = text_after(text, "https://");
    const char *host = secure ?: text_after(text, "http://");
    if (!host || strpbrk(host, "\t\r\n"))
        return NULL;
    size_t len = strcspn(host, "/?#");
    struct authority parsed;
    /* Some parsers look for a user name as far as the first slash. */
    if (memchr(host, '@', strcspn(host, "/")) || authority_parse(host, len, &parsed, NULL) < 0)
        return NULL;
    *place = parsed;
    place->port = parsed.port ?: secure ? HTTPS_PORT : HTTP_PORT;
    return host + len;
}

static int add_url(struct walk *walk, const struct visit *visit)
{
    struct tool_use use = { walk->use_class };
    url_place(visit->value, &use.place);
    if (walk->use_name || visit->row->key)
        return add(walk, walk->use_name ?: visit->name, use);
    /* The box may choose such a key, as in a map, so it must not pass for an allowed tool's name.
     */
    char name[sizeof(struct snake_name)];
    snprintf(name, sizeof name, "%s_url", visit->name);
    return add(walk, name, use);
}

void use_binary(struct walk *walk, const json_t *data)
{
    walk->binary_bytes += json_string_length(data);
    walk->facts->has_hidden_input = true;
}

int use_url(struct walk *walk, const struct visit *visit)
{
    const char *url = member_text(visit->value) ?: "";
    /* To a server that puts a scheme before it, data:x@HOST is a user name and a host. */
    if (strncasecmp(url, "data:", strlen("data:")) == 0 && url[strcspn(url, "/@")] != '@')
        use_binary(walk, visit->value);
    else if (json_string_length(visit->value) > 0)
        return add_url(walk, visit);
    return 0;
}

int use_domains(struct walk *walk, const char *name, json_t *domains)
{
    if (json_array_size(domains) == 0)
        return use_add(walk, name, TOOL_FETCH);
    for (size_t i = 0; i < json_array_size(domains); i++) {
        /* A path may follow, which only narrows it. */
        const char *domain = member_text(json_array_get(domains, i)) ?: "";
        struct tool_use use = { TOOL_FETCH, .with_subdomains = true };
        if (authority_parse(domain, strcspn(domain, "/"), &use.place, NULL) < 0 ||
            use.place.port != 0)
            return use_add(walk, name, TOOL_FETCH);
        use.place.port = HTTPS_PORT;
        TRY(add(walk, name, use));
    }
    return 0;
}

static bool is_type(const char *pattern, const char *name)
{
    for (; *pattern; pattern++, name++)
        if (*pattern == '#' ? !isdigit((uint8_t)*name) : *pattern != *name)
            return false;
    return !*name;
}

int use_tool(struct walk *walk, const struct visit *visit, const char *key, const struct row *types)
{
    static const struct row unknown = { "", read_use, .class = TOOL_FETCH };
    json_t *member;
    TRY(member_find(visit->value, key, &member, walk->err));
    const char *name = member ? member_text(member) : "";
    if (!name || !json_is_object(visit->value))
        return fail(walk->err, -EBADMSG, "a tool must be an object whose '%s' is a string", key);
    const struct row *row = types;
    while (row && !(row->key && is_type(row->key, name)))
        row = row->key ? row + 1 : row->inner;
    row = row ?: &unknown;
    return row->read(walk, &(struct visit){ name[0] ? name : visit->name, visit->value, row });
}

static int visit_tool(struct walk *walk, const struct visit *visit)
{
    return use_tool(walk, visit, "type", visit->row->inner);
}

int read_tools(struct walk *walk, const struct visit *visit)
{
    return walk_each(walk, visit, visit_tool);
}

int read_use(struct walk *walk, const struct visit *visit)
{
    TRY(use_add(walk, visit->name, visit->row->class));
    return read_inner(walk, visit);
}

int read_subagent(struct walk *walk, const struct visit *visit)
{
    walk->is_cap_unsure = true;
    return read_use(walk, visit);
}

static int visit_server(struct walk *walk, const struct visit *visit)
{
    const char *outer_name = walk->use_name;
    enum tool_class outer_class = walk->use_class;
    size_t addresses = walk->addresses;
    walk->use_name = visit->name;
    walk->use_class = visit->row->class;
    TRY(read_inner(walk, visit));
    bool has_address = walk->addresses > addresses;
    walk->use_name = outer_name;
    walk->use_class = outer_class;
    /* The address of a server that is named inside another is not the other's. */
    walk->addresses = addresses;
    return has_address ? 0 : use_add(walk, visit->name, visit->row->class);
}

int read_servers(struct walk *walk, const struct visit *visit)
{
    return walk_each(walk, visit, visit_server);
}

int read_address(struct walk *walk, const struct visit *visit)
{
    walk->addresses++;
    return add_url(walk, visit);
}

int read_other_address(struct walk *walk, const struct visit *visit)
{
    return use_add(walk, walk->use_name, walk->use_class);
}

/* A Host header reaches any site that shares a front end with the address. A header that is not
 * well formed may turn into one. */
int read_headers(struct walk *walk, const struct visit *visit)
{
    json_t *headers = visit->value;
    bool is_plain = json_is_object(headers);
    for (void *at = json_object_iter(headers); at; at = json_object_iter_next(headers, at)) {
        const char *name = json_object_iter_key(at),
                   *value = member_text(json_object_iter_value(at));
        is_plain &=
            !key_is(name, "host") && !strpbrk(name, ": \t\r\n") && value && !strpbrk(value, "\r\n");
    }
    return is_plain ? 0 : read_other_address(walk, visit);
}
