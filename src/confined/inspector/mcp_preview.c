#include "confined/inspector/mcp_preview.h"

#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/policy/facts.h"

#include <sys/param.h>

#define NOTE_MAX (sizeof "[+1234567890 bytes]" - 1)
/* The least room that is worth giving to an argument. Those that cannot have it are only counted.
 */
#define SHARE_MIN (NOTE_MAX + 24)
/* In all calls together. It bounds the memory that is used here. */
#define PARTS_MAX 2048

/* The line, a call in it, or a part of a call: its name, or an argument with its punctuation. */
struct part {
    struct buf start; /* escaped; as much as could ever be shown */
    size_t len;       /* of the whole */
    struct part *parts;
    size_t count;
};

static void line_free(struct part *line)
{
    for (size_t i = 0; i < line->count; i++) {
        for (size_t j = 0; j < line->parts[i].count; j++)
            buf_free(&line->parts[i].parts[j].start);
        free(line->parts[i].parts);
    }
    free(line->parts);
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

/* A call has at most MOST parts. The last takes all the arguments that are left. */
static int add_arguments(struct part *call, json_t *arguments, size_t most)
{
    struct part *part = NULL;
    for (void *at = json_object_iter(arguments); at; at = json_object_iter_next(arguments, at)) {
        const char *opening = part ? "," : " {";
        if (call->count < most)
            part = ARRAY_APPEND(call->parts, call->count);
        if (!part)
            return -ENOMEM;
        AUTO_JSON *key = json_stringn(json_object_iter_key(at), json_object_iter_key_len(at));
        add_text(part, opening);
        add_json(part, key);
        add_text(part, ":");
        add_json(part, json_object_iter_value(at));
        if (!json_object_iter_next(arguments, at))
            add_text(part, "}");
    }
    return 0;
}

static int add_call(struct part *line, const json_t *params, size_t most_parts)
{
    struct part *call = ARRAY_APPEND(line->parts, line->count);
    struct part *name = call ? ARRAY_APPEND(call->parts, call->count) : NULL;
    if (!name)
        return -ENOMEM;
    json_t *arguments = json_object_get(params, "arguments");
    add_text(name, line->count > 1 ? "; " : "");
    add_text(name, json_text_at(params, "name"));
    if (arguments && json_object_size(arguments) == 0) {
        add_text(name, " ");
        add_json(name, arguments);
    }
    TRY(add_arguments(call, arguments, most_parts));
    for (size_t i = 0; i < call->count; i++) {
        TRY(call->parts[i].start.failed);
        call->len += call->parts[i].len;
    }
    return 0;
}

static size_t room_needed(const struct part *parts, size_t count, size_t share)
{
    size_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += MIN(parts[i].len, share);
    return sum;
}

/* The most that any one of PARTS may take, if all are to fit in ROOM. */
static size_t fair_share(const struct part *parts, size_t count, size_t room)
{
    size_t share = 0;
    for (size_t step = FACT_PREVIEW_MAX; step > 0; step /= 2)
        if (share + step <= room && room_needed(parts, count, share + step) <= room)
            share += step;
    return share;
}

/* LEFT_OUT is the size of what follows PART and is not shown. */
static void put_part(struct buf *out, const struct part *part, size_t room, size_t left_out)
{
    bool is_whole = left_out == 0 && part->len <= room;
    size_t len = cut_point(part->start.data, part->start.len, is_whole ? room : room - NOTE_MAX);
    buf_add(out, part->start.data, len);
    if (!is_whole)
        buf_printf(out, "[+%zu bytes]", part->len - len + left_out);
}

static void put_call(struct buf *out, const struct part *call, size_t room)
{
    size_t count = call->count, left_out = 0;
    while (count > 1 &&
           room_needed(call->parts, count, SHARE_MIN) + (left_out ? NOTE_MAX : 0) > room)
        left_out += call->parts[--count].len;
    size_t end = out->len + room;
    size_t share = fair_share(call->parts, count, room - (left_out ? NOTE_MAX : 0));
    for (size_t i = 0; i + 1 < count; i++)
        put_part(out, &call->parts[i], share, 0);
    put_part(out, &call->parts[count - 1], end - out->len, left_out);
}

char *mcp_preview(const json_t *calls)
{
    _Static_assert(FACT_PREVIEW_MAX / FACT_TOOLS_MAX > NOTE_MAX, "each call has room for a note");
    AUTO(line_free) struct part line = { 0 };
    struct buf out = { .limit = FACT_PREVIEW_MAX };
    for (size_t i = 0; i < json_array_size(calls); i++)
        if (add_call(&line, json_array_get(calls, i), PARTS_MAX / json_array_size(calls)) < 0)
            return NULL;
    size_t share = fair_share(line.parts, line.count, FACT_PREVIEW_MAX);
    for (size_t i = 0; i < line.count; i++)
        put_call(&out, &line.parts[i], share);
    return buf_take(&out);
}
