/* `cordon watch`: every box's records as they come, above a prompt for held requests. */
#include "cli/call.h"
#include "cli/ui/record_view.h"
#include "cli/ui/request_view.h"
#include "cli/ui/watch_prompt.h"
#include "cli/verbs.h"
#include "host/approvals/allow_command.h"
#include "host/audit/audit_feed.h"
#include "host/control/requests.h"
#include "lib/base/fd.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <poll.h>
#include <signal.h>
#include <termios.h>

#define LOOK_INTERVAL_MS 100
#define REFRESH_INTERVAL_MS 1000

struct watch {
    bool json;
    bool asks; /* a person is at the terminal */
    struct feed feed;
    struct prompt prompt;
    struct termios modes; /* to go back to */
    struct buf lines;     /* not yet written */
    uint64_t refresh_due;
    bool needs_drawing;
};

static const struct option_spec options[] = {
    { "json", OPTION_FLAG, 0, NULL, "print each record as JSON, with its box, and ask nothing" },
    { 0 },
};

static volatile sig_atomic_t told_to_end;

static void on_signal(int number)
{
    told_to_end = 1;
}

/* Cut to the window, so that no text from a box can wrap into a line that looks like a prompt. */
static int add_line(struct watch *watch, const char *text, struct error *err)
{
    AUTO_BUF struct buf safe = { 0 };
    size_t columns = window_of(STDOUT_FILENO).columns;
    if (!text || text_escape(&safe, text, strlen(text), ESCAPE_LINE) < 0)
        return fail_memory(err);
    size_t len = text_fitting(safe.data, columns ? columns - 4 : 0);
    buf_printf(&watch->lines, "%.*s%s\n", (int)len, safe.data, len < safe.len ? "..." : "");
    return watch->lines.failed ? fail_memory(err) : 0;
}

/* The log has no previews, so the box's monitor is asked. *FOUND stays NULL unless RECORD tells of
 * a request that has a preview and is still held. */
static int find_previewed(const struct watch *watch, const json_t *record, json_t **found,
                          struct error *err)
{
    AUTO_JSON *requests = NULL;
    if (record_is(record, "held"))
        TRY(requests_list(watch->prompt.state, &requests, NULL, err));
    for (size_t i = 0; !*found && i < json_array_size(requests); i++) {
        json_t *request = json_array_get(requests, i);
        if (json_equal(json_object_get(request, "id"), json_object_get(record, "id")) &&
            json_text_at(request, "preview"))
            *found = json_incref(request);
    }
    return 0;
}

static int print_json(const char *box, json_t *record, const json_t *held, struct error *err)
{
    json_t *more = json_pack("{s:s, s:s*}", "box", box, "preview", json_text_at(held, "preview"));
    return json_object_update_new(record, more) < 0 ? fail_memory(err) : json_print(record, err);
}

static int add_request(struct watch *watch, const json_t *request, struct error *err)
{
    return request_view(request, layout_of_output(), &watch->lines) < 0 ? fail_memory(err) : 0;
}

/* The command has a line of its own, because the window may cut the record's. */
static int add_allow_command(struct watch *watch, const char *box, const json_t *record,
                             struct error *err)
{
    const struct allow_command command = allow_command(box, json_text_at(record, "allow"));
    if (!record_is(record, "request") || !command.text[0] || box_check_name(box, NULL) < 0)
        return 0;
    AUTO_FREE char *line = text_format("          `%s` lifts that", command.text);
    return add_line(watch, line, err);
}

static int on_record(void *context, const char *box, json_t *record, struct error *err)
{
    struct watch *watch = context;
    AUTO_JSON *held = NULL;
    if (!watch->asks)
        TRY(find_previewed(watch, record, &held, err));
    if (watch->json)
        return print_json(box, record, held, err);
    if (record_is(record, "held") || record_is(record, "decision"))
        watch->refresh_due = 0;
    if (record_is(record, "created") || record_is(record, "policy") ||
        record_is(record, "selfcheck"))
        return 0;
    AUTO_BUF struct buf view = { 0 };
    if (record_view(record, &view) < 0)
        return fail_memory(err);
    AUTO_FREE char *line =
        text_format("%s  %-12s  %s", record_local_time(record).clock, box, view.data);
    TRY(add_line(watch, line, err));
    TRY(add_allow_command(watch, box, record, err));
    return held ? add_request(watch, held, err) : 0;
}

static int draw(struct watch *watch, struct error *err)
{
    AUTO_BUF struct buf screen = { 0 };
    prompt_erase(&watch->prompt, &screen);
    buf_add(&screen, watch->lines.data, watch->lines.len);
    buf_reset(&watch->lines);
    if (watch->asks)
        prompt_draw(&watch->prompt, &screen);
    watch->needs_drawing = false;
    int result =
        screen.failed ? screen.failed : fd_write_all(STDOUT_FILENO, screen.data, screen.len);
    return result < 0 ? fail(err, result, "cannot write to standard output: %m") : 0;
}

static int wait_for_keys(struct watch *watch, int milliseconds, struct error *err)
{
    struct pollfd keyboard = { .fd = watch->asks ? STDIN_FILENO : -1, .events = POLLIN };
    if (poll(&keyboard, 1, milliseconds) <= 0)
        return 0;
    char keys[4 * KIB];
    ssize_t len = read(STDIN_FILENO, keys, sizeof keys);
    struct error why;
    int result = prompt_take_keys(&watch->prompt, keys, len < 0 ? 0 : (size_t)len, &why);
    watch->refresh_due = 0;
    if (result == -ECANCELED)
        told_to_end = 1;
    return result < 0 && result != -ECANCELED ? add_line(watch, why.text, err) : 0;
}

static int step(struct watch *watch, struct error *err)
{
    int more = feed_poll(&watch->feed, on_record, watch, err);
    TRY(more);
    if (watch->asks && monotonic_milliseconds() >= watch->refresh_due) {
        TRY(prompt_refresh(&watch->prompt, err));
        watch->refresh_due = monotonic_milliseconds() + REFRESH_INTERVAL_MS;
        watch->needs_drawing = true;
    }
    if (watch->needs_drawing || watch->lines.len > 0 || prompt_is_due(&watch->prompt))
        TRY(draw(watch, err));
    return wait_for_keys(watch, more ? 0 : LOOK_INTERVAL_MS, err);
}

static int take_keyboard(struct watch *watch, struct error *err)
{
    if (watch->json || !isatty(STDOUT_FILENO) || tcgetattr(STDIN_FILENO, &watch->modes) < 0)
        return 0;
    struct termios raw = watch->modes;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ISIG);
    raw.c_cc[VMIN] = 1;
    raw.c_cc[VTIME] = 0;
    if (tcsetattr(STDIN_FILENO, TCSAFLUSH, &raw) < 0)
        return fail(err, -errno, "cannot read single keys from this terminal: %m");
    watch->asks = true;
    signal(SIGTERM, on_signal);
    signal(SIGINT, on_signal);
    signal(SIGHUP, on_signal);
    return 0;
}

/* With nobody to ask, what was held before the watch began would otherwise never be shown. */
static int list_held(struct watch *watch, struct error *err)
{
    AUTO_JSON *requests = NULL;
    AUTO_STRLIST struct strlist silent = { 0 };
    TRY(requests_list(watch->prompt.state, &requests, &silent, err));
    requests_say_silent(&silent);
    for (size_t i = 0; i < json_array_size(requests); i++)
        TRY(add_request(watch, json_array_get(requests, i), err));
    say("watching every box; without a terminal, answer with `cordon approve` or `cordon reject`");
    return 0;
}

static void watch_end(struct watch *watch)
{
    if (watch->asks) {
        watch->asks = false;
        draw(watch, NULL);
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &watch->modes);
    }
    buf_free(&watch->lines);
    prompt_close(&watch->prompt);
    feed_close(&watch->feed);
}

static int watch_boxes(struct call *call, struct error *err)
{
    AUTO(watch_end) struct watch watch = { .json = call->json, .prompt.state = &call->state };
    TRY(feed_open(&call->state, &watch.feed, err));
    TRY(take_keyboard(&watch, err));
    if (!watch.asks && !watch.json)
        TRY(list_held(&watch, err));
    while (!told_to_end)
        TRY(step(&watch, err));
    return 0;
}

int verb_watch(char **argv)
{
    struct call call = { watch_boxes };
    const struct usage usage = {
        .synopsis = "cordon watch [--json]",
        .summary = "Show every box's traffic as it happens, and answer requests with one key.",
        .groups = { { options, &call.json } },
    };
    return call_perform(&call, &usage, argv);
}
