#include "confined/inspector/mcp_preview.h"

#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/policy/facts.h"

#include <sys/param.h>

#define NOTE_MAX (sizeof "[+1234567890 bytes]" - 1)
/* So many parts can each show 24 bytes and a note. */
#define PARTS_MAX (FACT_PREVIEW_MAX / (24 + NOTE_MAX))

/* A call's name, or an argument, with its punctuation. */
struct part {
    struct buf start; /* escaped; as much as could ever be shown */
    size_t len;       /* of the whole */
};

struct line {
    struct part parts[MAX(PARTS_MAX, FACT_TOOLS_MAX)];
    size_t count;
};

static void line_free(struct line *line)
{
    for (size_t i = 0; i < line->count; i++)
        buf_free(&line->parts[i].start);
}

/* The greatest length, up to MOST, at which TEXT can be cut between characters. */
static size_t cut_point(const char *text, size_t len, size_t most)
{
    while (most > 0 && most < len && ((uint8_t)text[most] & 0xc0) == 0x80)
        most--;
    return MIN(len, most);
}

static int add_bytes(const char *bytes, size_t len, void *context)
{
    struct part *part = context;
    size_t before = part->start.len;
    size_t kept = part->len > before || before > FACT_PREVIEW_MAX
                      ? 0
                      : cut_point(bytes, len, FACT_PREVIEW_MAX);
    text_escape(&part->start, bytes, kept, ESCAPE_LINE);
    part->len += part->start.len - before + len - kept;
    return 0;
}

static void add_text(struct part *part, const char *text)
{
    add_bytes(text, strlen(text), part);
}

static void add_json(struct part *part, const json_t *value)
{
    /* With more digits, 0.1 would show as 0.10000000000000001. */
    json_dump_callback(value, add_bytes, part,
                       JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
}

/* Adds one part, and more up to MOST. The last takes all the arguments that are left. */
static void add_call(struct line *line, const json_t *params, size_t most)
{
    size_t end = line->count + most;
    struct part *part = &line->parts[line->count++];
    json_t *arguments = json_object_get(params, "arguments");
    add_text(part, line->count > 1 ? "; " : "");
    add_text(part, json_text_at(params, "name"));
    if (arguments && json_object_size(arguments) == 0) {
        add_text(part, " ");
        add_json(part, arguments);
    }
    for (void *at = json_object_iter(arguments); at; at = json_object_iter_next(arguments, at)) {
        if (line->count < end)
            part = &line->parts[line->count++];
        AUTO_JSON *key = json_stringn(json_object_iter_key(at), json_object_iter_key_len(at));
        add_text(part, at == json_object_iter(arguments) ? " {" : ",");
        add_json(part, key);
        add_text(part, ":");
        add_json(part, json_object_iter_value(at));
        add_text(part, json_object_iter_next(arguments, at) ? "" : "}");
    }
}

/* The most that any one part may take, if all are to fit. */
static size_t fair_share(const struct line *line)
{
    size_t share = 0;
    for (size_t step = FACT_PREVIEW_MAX; step > 0; step /= 2) {
        size_t needed = 0;
        for (size_t i = 0; i < line->count; i++)
            needed += MIN(line->parts[i].len, share + step);
        share += needed <= FACT_PREVIEW_MAX ? step : 0;
    }
    return share;
}

char *mcp_preview(const json_t *calls)
{
    _Static_assert(FACT_PREVIEW_MAX / FACT_TOOLS_MAX > NOTE_MAX, "each call has room for a note");
    AUTO(line_free) struct line line = { 0 };
    for (size_t i = 0; i < json_array_size(calls); i++)
        add_call(&line, json_array_get(calls, i), PARTS_MAX / json_array_size(calls));
    size_t share = fair_share(&line);
    AUTO_BUF struct buf out = { .limit = FACT_PREVIEW_MAX };
    for (const struct part *part = line.parts; part < line.parts + line.count; part++) {
        if (part->start.failed)
            return NULL;
        size_t room = part->len <= share ? share : share - NOTE_MAX;
        size_t len = cut_point(part->start.data, part->start.len, room);
        buf_add(&out, part->start.data, len);
        if (len < part->len)
            buf_printf(&out, "[+%zu bytes]", part->len - len);
    }
    return buf_take(&out);
}
