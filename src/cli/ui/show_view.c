#include "cli/ui/show_view.h"

#include "cli/ui/box_view.h"
#include "cli/ui/request_view.h"
#include "lib/base/text.h"
#include "lib/policy/host.h"

#include <stdarg.h>

#define LABEL_WIDTH 13
#define ENTRIES_SHOWN 4
#define COLUMNS_WITHOUT_WINDOW 400

struct screen {
    const json_t *report;
    const char *box;
    const char *label; /* for the next line; "" after the first of its section */
    struct buf text;
};

/* Every line is escaped, and cut to the window, so that a box's text cannot begin a line. */
__attribute__((format(printf, 2, 3))) static void add_line(struct screen *screen,
                                                           const char *format, ...)
{
    char line[2 * KIB];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    AUTO_BUF struct buf safe = { 0 };
    text_escape(&safe, line, strlen(line), ESCAPE_LINE);
    size_t columns = window_of(STDOUT_FILENO).columns ?: COLUMNS_WITHOUT_WINDOW;
    size_t len = text_fitting(buf_text(&safe), columns - LABEL_WIDTH - 4);
    buf_printf(&screen->text, "%-*s%.*s%s\n", LABEL_WIDTH, screen->label, (int)len, buf_text(&safe),
               len < safe.len ? "..." : "");
    screen->label = "";
}

static void add_state(struct screen *screen)
{
    const json_t *report = screen->report;
    const char *limit = json_text_at(report, "limit");
    int runs = (int)json_int_at(report, "runs");
    screen->label = "Box";
    add_line(screen, "%s, on the %s tier, for %s", screen->box, json_text_at(report, "tier"),
             json_text_at(report, "workspace"));
    AUTO_BUF struct buf state = { 0 };
    buf_add_text(&state, row_state(report).text);
    if (json_int_at(report, "finished"))
        buf_printf(&state, " %s ago", format_age(json_int_at(report, "finished")).text);
    if (limit)
        buf_printf(&state, ", at its %s limit", limit);
    screen->label = "State";
    add_line(screen, "%s; made %s ago, %d run%s", buf_text(&state),
             format_age(json_int_at(report, "created")).text, runs, runs == 1 ? "" : "s");
    if (json_true_at(report, "collected"))
        add_line(screen, "its run on a fleet is left out: `cordon audit %s`", screen->box);
}

static void add_port(struct screen *screen, const json_t *port)
{
    add_line(screen, "127.0.0.1:%d leads to %d", (int)json_int_at(port, "host_port"),
             (int)json_int_at(port, "box_port"));
}

static void add_file(struct screen *screen, const json_t *file)
{
    add_line(screen, "%-8s  %s", json_text_at(file, "status"), json_text_at(file, "path"));
}

static void add_host(struct screen *screen, const json_t *entry)
{
    const char *host = json_text_at(entry, "host"), *reason = json_text_at(entry, "reason");
    bool is_lifted = json_true_at(entry, "lifted");
    add_line(screen, "%s (%" JSON_INTEGER_FORMAT ")%s%s", host[0] ? authority_format(host, (uint16_t)json_int_at(entry, "port")).text : "an unreadable host",
             json_int_at(entry, "requests"), reason ? ": " : "", is_lifted ? "allowed since" : reason ?: "");
    if (json_text_at(entry, "allow"))
        add_line(screen, "  `%s` lifts that", json_text_at(entry, "allow"));
}

static void add_held(struct screen *screen, const json_t *held)
{
    add_line(screen, "%s  %s", json_text_at(held, "id"), json_text_at(held, "summary"));
}

static void add_answer(struct screen *screen, const json_t *answer)
{
    const char *scope = json_text_at(answer, "scope");
    add_line(screen, "%s  %s%s%s: %s", json_text_at(answer, "id"), json_text_at(answer, "outcome"),
             scope ? ", scope " : "", scope ?: "", json_text_at(answer, "summary"));
}

static const struct section {
    const char *label;
    const char *key;
    void (*add)(struct screen *screen, const json_t *entry);
    const char *verb; /* that shows all of it */
} sections[] = {
    { "Ports", "ports", add_port, "show --json" }, { "Changes", "files", add_file, "diff --stat" },
    { "Reached", "hosts", add_host, "audit" },     { "Refused", "refusals", add_host, "audit" },
    { "Answers", "answers", add_answer, "audit" }, { "Held", "held", add_held, "audit" },
};

static void add_section(struct screen *screen, const struct section *section)
{
    const json_t *entries = json_object_get(screen->report, section->key);
    size_t count = json_array_size(entries);
    bool is_files = section->add == add_file;
    json_int_t total = is_files ? json_int_or(screen->report, "changes", -1) : (json_int_t)count;
    screen->label = section->label;
    for (size_t i = 0; i < count && i < ENTRIES_SHOWN; i++)
        section->add(screen, json_array_get(entries, i));
    if (total < 0)
        add_line(screen, "cannot be read; `cordon diff %s` says why", screen->box);
    else if (total == 0)
        add_line(screen, "none");
    else if (total > ENTRIES_SHOWN)
        add_line(screen, "and %s%" JSON_INTEGER_FORMAT " more: `cordon %s %s`",
                 !is_files && json_true_at(screen->report, "truncated") ? "at least " : "",
                 total - ENTRIES_SHOWN, section->verb, screen->box);
    if (section->add == add_held && count > 0)
        add_line(screen, "answer with `cordon approve ID`, `cordon reject ID` or `cordon watch`");
}

static void add_checkpoints(struct screen *screen)
{
    const json_t *all = json_object_get(screen->report, "checkpoints"),
                 *newest = json_object_get(all, "newest");
    const char *label = json_text_at(newest, "label");
    screen->label = "Checkpoints";
    if (json_is_null(all))
        add_line(screen, "cannot be read; `cordon history %s` says why", screen->box);
    else if (json_is_null(newest))
        add_line(screen, "none");
    else
        add_line(screen,
                 "%" JSON_INTEGER_FORMAT "; the newest is number %" JSON_INTEGER_FORMAT
                 ", from %s ago%s%s",
                 json_int_at(all, "count"), json_int_at(newest, "number"),
                 format_age(json_int_at(newest, "time")).text, label ? ": " : "", label ?: "");
}

static void add_usage(struct screen *screen)
{
    const json_t *usage = json_object_get(screen->report, "usage"),
                 *cost = json_object_get(usage, "cost");
    char dollars[64] = "";
    if (json_is_real(cost))
        snprintf(dollars, sizeof dollars, ", %.4f US dollars", json_real_value(cost));
    screen->label = "Usage";
    add_line(screen, "%" JSON_INTEGER_FORMAT " tokens in, %" JSON_INTEGER_FORMAT " out%s",
             json_int_at(usage, "input_tokens"), json_int_at(usage, "output_tokens"), dollars);
}

int show_print(const json_t *report, struct error *err)
{
    struct screen screen = { report, json_text_at(report, "name") };
    add_state(&screen);
    const char *title = json_text_at(json_object_get(report, "proposal"), "title");
    screen.label = "Proposal";
    if (title)
        add_line(&screen, "in the box's own words: %s", title);
    for (size_t i = 0; i < COUNT(sections); i++)
        add_section(&screen, &sections[i]);
    add_checkpoints(&screen);
    add_usage(&screen);
    int result = screen.text.failed ? fail_memory(err) : 0;
    fputs(buf_text(&screen.text), stdout);
    buf_free(&screen.text);
    return result;
}
