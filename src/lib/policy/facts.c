#include "lib/policy/facts.h"

#include "lib/base/text.h"

void facts_free(struct facts *facts)
{
    for (size_t i = 0; i < facts->tool_count; i++)
        free(facts->tools[i].name);
    free(facts->tools);
    free(facts->fault);
    free(facts->preview);
    strlist_free(&facts->models);
    strlist_free(&facts->ids);
    *facts = (struct facts){ 0 };
}

bool fact_name_is_valid(const char *name)
{
    size_t len = 0;
    while ((uint8_t)name[len] >= ' ' && name[len] != 0x7f)
        len++;
    return !name[len] && len <= FACT_NAME_MAX;
}

static bool same_use(const struct tool_use *one, const struct tool_use *other)
{
    return one->class == other->class && text_equal(one->name, other->name) &&
           text_equal(one->place.host, other->place.host) && one->place.port == other->place.port &&
           one->with_subdomains == other->with_subdomains;
}

int facts_add_tool(struct facts *facts, const struct tool_use *use, struct error *err)
{
    if (!use->name[0] || !fact_name_is_valid(use->name))
        return fail(err, -EBADMSG, "a tool's name must be 1 to %d printable characters",
                    FACT_NAME_MAX);
    for (size_t i = 0; i < facts->tool_count; i++)
        if (same_use(&facts->tools[i], use))
            return 0;
    if (facts->tool_count >= FACT_TOOLS_MAX)
        return fail(err, -EMSGSIZE, "it names more than %d tools and hosts", FACT_TOOLS_MAX);
    AUTO_FREE char *name = strdup(use->name);
    struct tool_use *added = name ? ARRAY_APPEND(facts->tools, facts->tool_count) : NULL;
    if (!added)
        return fail_memory(err);
    *added = *use;
    added->name = take_ptr(&name);
    return 0;
}

int buf_put_facts(struct buf *buf, const struct facts *facts)
{
    buf_put_string(buf, facts->fault);
    buf_put_strlist(buf, &facts->models);
    buf_put_u16(buf, (uint16_t)facts->tool_count);
    for (size_t i = 0; i < facts->tool_count; i++) {
        const struct tool_use *use = &facts->tools[i];
        buf_put_u8(buf, use->class);
        buf_put_string(buf, use->name);
        buf_put_string(buf, use->place.host);
        buf_put_u16(buf, use->place.port);
        buf_put_u8(buf, use->with_subdomains);
    }
    buf_put_u8(buf, facts->is_billed);
    buf_put_u64(buf, facts->input_bytes);
    buf_put_u64(buf, facts->output_most);
    buf_put_u8(buf, facts->has_hidden_input);
    buf_put_u8(buf, facts->is_batch);
    buf_put_strlist(buf, &facts->ids);
    return buf_put_string(buf, facts->preview);
}

static int read_tool(struct reader *reader, struct facts *facts)
{
    struct tool_use use = { .class = reader_u8(reader) };
    use.name = (char *)reader_string(reader, FACT_NAME_MAX);
    const char *host = reader_string(reader, HOST_MAX);
    if (use.class >= TOOL_CLASSES || (host[0] && host_parse(host, &use.place, NULL) < 0))
        return -EBADMSG;
    use.place.port = reader_u16(reader);
    use.with_subdomains = reader_u8(reader);
    return facts_add_tool(facts, &use, NULL);
}

static int read_names(struct reader *reader, size_t most, struct strlist *names)
{
    TRY(reader_strlist(reader, names));
    for (size_t i = 0; i < names->count; i++)
        if (i >= most || !fact_name_is_valid(names->items[i]))
            return -EBADMSG;
    return 0;
}

static int read_text_or_null(struct reader *reader, size_t most, char **field)
{
    const char *text = reader_string(reader, most);
    return text[0] && !(*field = strdup(text)) ? -ENOMEM : 0;
}

int reader_facts(struct reader *reader, struct facts *facts)
{
    TRY(read_text_or_null(reader, sizeof(struct error), &facts->fault));
    TRY(read_names(reader, FACT_MODELS_MAX, &facts->models));
    for (uint16_t left = reader_u16(reader); left > 0; left--)
        TRY(read_tool(reader, facts));
    facts->is_billed = reader_u8(reader);
    facts->input_bytes = reader_u64(reader);
    facts->output_most = reader_u64(reader);
    facts->has_hidden_input = reader_u8(reader);
    facts->is_batch = reader_u8(reader);
    TRY(read_names(reader, FACT_TOOLS_MAX, &facts->ids));
    TRY(read_text_or_null(reader, FACT_PREVIEW_MAX, &facts->preview));
    bool lacks_model = facts->is_billed && !facts->fault && facts->models.count == 0;
    if (lacks_model || facts->input_bytes > TOKENS_MAX || facts->output_most > TOKENS_MAX)
        return -EBADMSG;
    return reader_finish(reader);
}
