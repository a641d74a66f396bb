/* Text from a box, a client or a user: terminal output, units, MCP, Connect frames, task files. */
#include "cli/init_go.h"
#include "fuzz.h"

#include "host/control/terminal_filter.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/units.h"
#include "lib/mcp/mcp.h"
#include "services/fleet/tasks.h"
#include "services/serve/e2b/connect.h"
#include "services/serve/exchange.h"

static bool is_control(uint32_t point)
{
    return point < ' ' || (point >= 0x7f && point <= 0x9f);
}

/* Reads the sequence after an ESC as a terminal would, with no help from the filter's own code. */
static void check_sequence(const char *next, bool only_colours)
{
    REQUIRE(*next && !strchr("PX^_k% \033", *next));
    REQUIRE(!only_colours || *next == '[');
    if (*next == ']') {
        unsigned long command = strtoul(next + 1, NULL, 10);
        REQUIRE(command <= 12 || (command >= 104 && command <= 112) || command == 133);
        const char *end = strpbrk(next, "\a\033");
        REQUIRE(end && (*end == '\a' || end[1] == '\\'));
    } else if (*next == '[') {
        const char *final = next + 1;
        while (*final >= ' ' && *final < '@')
            final++;
        unsigned long first = strtoul(next + 1, NULL, 10);
        REQUIRE(*final >= '@' && *final != 'i' && *final != 'y');
        REQUIRE(*final != 't' || (first != 20 && first != 21));
        REQUIRE(!only_colours || *final == 'm');
    }
}

static int filter(const char *bytes, size_t len, size_t piece, bool only_colours, struct buf *out)
{
    struct terminal_filter state = { .only_colours = only_colours };
    for (size_t at = 0; at < len; at += piece)
        TRY(terminal_filter_feed(&state, bytes + at, MIN(piece, len - at), out));
    for (size_t at = 0, width; at < out->len; at += width) {
        uint32_t point = 0;
        width = utf8_decode(out->data + at, out->len - at, &point);
        REQUIRE(width > 0);
        if (point == '\033')
            check_sequence(out->data + at + 1, only_colours);
        else
            REQUIRE(!is_control(point) || (point >= '\a' && point <= '\017'));
    }
    return 0;
}

static int terminal(const char *bytes, size_t len, struct buf *result)
{
    AUTO_BUF struct buf pieces = { 0 };
    AUTO_BUF struct buf again = { 0 };
    AUTO_BUF struct buf replay = { 0 };
    TRY(filter(bytes, len, len, false, result));
    TRY(filter(bytes, len, piece_size(len), false, &pieces));
    TRY(filter(result->data, result->len, result->len, false, &again));
    REQUIRE(same_bufs(result, &pieces) && same_bufs(result, &again));
    return filter(bytes, len, len, true, &replay);
}

static int escaping(const char *bytes, size_t len, struct buf *result)
{
    TRY(text_escape(result, bytes, len, ESCAPE_LINE));
    for (size_t at = 0, width; at < result->len; at += width) {
        uint32_t point = 0;
        width = utf8_decode(result->data + at, result->len - at, &point);
        REQUIRE(width > 0 && !is_control(point));
        REQUIRE((point < 0x202a || point > 0x202e) && (point < 0x2066 || point > 0x2069));
    }
    AUTO_FREE char *text = strndup(bytes, len);
    EXPECT(text);
    AUTO_JSON *lossy = json_lossy(text);
    EXPECT(lossy);
    return json_append_to(result, lossy);
}

static int units(const char *bytes, size_t len, struct buf *result)
{
    AUTO_FREE char *text = strndup(bytes, len);
    EXPECT(text);
    uint64_t size = 0, duration = 0, again = 0;
    uint16_t port = 0;
    if (parse_size(text, &size) == 0)
        buf_add_text(result, format_size(size).text);
    if (parse_duration(text, &duration) == 0)
        REQUIRE(parse_duration(format_duration(duration).text, &again) == 0 && again == duration);
    REQUIRE(parse_port(text, &port) < 0 || port > 0);
    return buf_printf(result, " %ju %u", (uintmax_t)duration, port);
}

/* Lists, maps and paths, with each line of the input as a name. */
static int collections(const char *bytes, size_t len, struct buf *result)
{
    AUTO_FREE char *text = strndup(bytes, len);
    EXPECT(text);
    AUTO_STRMAP struct strmap map = { 0 };
    for (char *rest = text; rest;) {
        const char *line = strsep(&rest, "\n");
        AUTO_FREE char *path = path_join("/top", line);
        AUTO_FREE char *parent = path ? path_parent(path) : NULL;
        EXPECT(parent && strmap_set(&map, line, parent) == 0);
        REQUIRE(text_equal(strmap_get(&map, line), parent));
    }
    AUTO_BUF struct buf message = { 0 };
    AUTO_STRLIST struct strlist read = { 0 };
    AUTO_STRLIST struct strlist copy = { 0 };
    TRY(buf_put_strlist(&message, &map.values));
    struct reader reader = reader_of(message.data, message.len);
    EXPECT(reader_strlist(&reader, &read) == 0);
    AUTO_JSON *array = json_from_strlist(&read);
    EXPECT(array && json_to_strlist(array, &copy) == 0);
    REQUIRE(copy.count == map.keys.count);
    return buf_put_strlist(result, &copy);
}

static int call_tool(void *context, const json_t *arguments, json_t **result, struct error *err)
{
    const json_t *count = json_object_get(arguments, "count");
    REQUIRE(json_text_at(arguments, "name"));
    REQUIRE(!count || json_is_null(count) || json_is_integer(count));
    *result = json_deep_copy(arguments);
    return *result ? 0 : fail_memory(err);
}

static int mcp(const char *bytes, size_t len, struct buf *result)
{
    static const struct mcp_parameter parameters[] = {
        { "name", MCP_STRING, true, "" },
        { "wait", MCP_BOOLEAN, false, "" },
        { "count", MCP_INTEGER, false, "" },
        { "words", MCP_STRINGS, false, "" },
        { 0 },
    };
    static const struct mcp_tool tools[] = { { "tool", "", parameters, call_tool }, { 0 } };
    AUTO_JSON *reply = mcp_reply(&(struct mcp_server){ "server", "", tools }, bytes, len);
    const json_t *answer = json_object_get(reply, "result");
    if (!answer || json_is_true(json_object_get(answer, "isError")))
        return -EINVAL;
    REQUIRE(!json_object_get(reply, "error") && json_object_get(reply, "id"));
    return json_append_to(result, reply);
}

/* Only a writer calls this, and the real one would bring the whole server with it. */
json_t *connect_error(const struct error *failure)
{
    abort();
}

static int task_file(const char *bytes, size_t len, struct buf *result)
{
    struct error err = { 0 };
    AUTO_JSON *tasks = NULL;
    TRY(explained(tasks_parse(bytes, len, "tasks.jsonl", &tasks, &err), &err));
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        const char *name = json_text_at(json_array_get(tasks, i), "name");
        REQUIRE(name && name[0] && name[0] != '.' && !strchr(name, '/'));
    }
    return json_append_to(result, tasks);
}

static int connect_frame(const char *bytes, size_t len, struct buf *result)
{
    struct error err = { 0 };
    AUTO_JSON *message = NULL;
    int size = explained(connect_parse(bytes, len, &message, &err), &err);
    if (size <= 0)
        return error_code(size);
    REQUIRE((size_t)size <= len && json_is_object(message));
    return connect_put(result, json_incref(message));
}

static int go_files(const char *bytes, size_t len, struct buf *result)
{
    AUTO(go_project_free) struct go_project project = { 0 };
    AUTO_FREE char *text = strndup(bytes, len);
    TRY(text ? 0 : -ENOMEM);
    go_project_read(text, &project);
    TRY(project.hosts.failed | project.folders.failed);
    for (size_t i = 0; i < project.hosts.count; i++)
        REQUIRE(!strpbrk(project.hosts.items[i], "*/\"\\\n"));
    buf_put_strlist(result, &project.hosts);
    return result->failed;
}

#define CALL "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":"

const struct fuzz_target fuzz_targets[] = {
    { "terminal",
      terminal,
      {
          SEED("caf\303\251\033[1;31mred\033[?1049h\033]0;title\a\033]8;;u\033\\\0337"),
          SEED("\033]52;c;eA==\a\033Ptmux;\033\033]52;c;x\a\033\\\033_G\033\\\033[21t\033["
               "5i\302\235"),
      } },
    { "escape", escaping, { SEED("a\n\033\342\200\256\360\237\230\200\377\302\233") } },
    { "units", units, { SEED("1.5GiB"), SEED("1d2h30m4s500ms"), SEED("65535") } },
    { "collections", collections, { SEED("a/b\n/c\n\na/b\nd\ne\nf\ng\nh\ni\377/j") } },
    { "tasks",
      task_file,
      { SEED("{\"name\":\"a\",\"command\":[\"b\"],\"may_rerun\":true}\r\n\n"
             "{\"name\":\"c\",\"command\":[\"d\"]}") } },
    { "connect", connect_frame, { SEED("\0\0\0\0\7{\"a\":1}") } },
    { "go",
      go_files,
      { SEED("use ./a\nrequire \"a.test/m\" v1.0.0 // b\r\nc.test v2/go.mod h1:") } },
    { "mcp",
      mcp,
      {
          SEED(CALL "\"tools/call\",\"params\":{\"name\":\"tool\",\"arguments\":"
                    "{\"name\":\"a\",\"wait\":true,\"count\":1,\"words\":[\"b\"]}}}"),
          SEED(CALL "\"initialize\",\"params\":{\"protocolVersion\":\"2025-06-18\"}}"),
          SEED(CALL "\"tools/list\"}"),
      } },
    { 0 },
};
