#include "cli/ui/watch_prompt.h"

#include "cli/ui/request_view.h"
#include "host/control/requests.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <termios.h>

#define SETTLE_MS 1000
#define QUIT_KEYS "q\x03\x04"

static void start_settling(struct prompt *prompt)
{
    prompt->phase = PROMPT_SETTLING;
    prompt->settles_at = monotonic_milliseconds() + SETTLE_MS;
}

void prompt_close(struct prompt *prompt)
{
    json_decref(take_ptr(&prompt->shown));
    json_decref(take_ptr(&prompt->requests));
}

int prompt_refresh(struct prompt *prompt, struct error *err)
{
    json_decref(take_ptr(&prompt->requests));
    TRY(requests_list(prompt->state, &prompt->requests, NULL, err));
    if (json_array_size(prompt->requests) == 0)
        prompt->next = 0;
    if (!prompt->shown)
        return 0;
    for (size_t i = 0; i < json_array_size(prompt->requests); i++) {
        json_t *request = json_array_get(prompt->requests, i);
        if (json_equal(json_object_get(request, "id"), json_object_get(prompt->shown, "id"))) {
            json_decref(prompt->shown);
            prompt->shown = json_incref(request);
            prompt->next = i;
            return 0;
        }
    }
    prompt->phase = PROMPT_GONE;
    return 0;
}

bool prompt_is_due(const struct prompt *prompt)
{
    if (!prompt->shown)
        return json_array_size(prompt->requests) > 0;
    return prompt->phase == PROMPT_SETTLING && monotonic_milliseconds() >= prompt->settles_at;
}

void prompt_erase(struct prompt *prompt, struct buf *screen)
{
    if (prompt->rows_drawn > 0)
        buf_printf(screen, "\r\033[%zuA\033[J", prompt->rows_drawn);
    prompt->rows_drawn = 0;
}

static size_t count_lines(const struct buf *text)
{
    size_t lines = 0;
    for (size_t i = 0; i < text->len; i++)
        lines += text->data[i] == '\n';
    return lines;
}

static void add_line(struct buf *out, const char *text, size_t columns)
{
    while (*text) {
        size_t len = text_fitting(text, columns - 1);
        buf_printf(out, "%.*s\n", (int)len, text);
        text += len;
    }
}

static void add_keys(const struct prompt *prompt, const char *keys, struct window window,
                     struct buf *out)
{
    add_line(out, prompt->phase == PROMPT_LIVE ? keys : "One moment...", window.columns);
}

static void add_question(struct prompt *prompt, struct window window, struct buf *out)
{
    char keys[128];
    snprintf(keys, sizeof keys,
             "[y] this box  [o] once  [a] always  [n] reject  [s] skip (%zu held)",
             json_array_size(prompt->requests));
    /* The preview gives up its lines, all but one, before the question is held not to fit. */
    for (struct layout layout = layout_of_output(); layout.preview_lines; layout.preview_lines--) {
        buf_add_text(out, "\n");
        int result = request_view(prompt->shown, layout, out);
        add_keys(prompt, keys, window, out);
        prompt->fits = result == 0 && !out->failed && count_lines(out) < window.rows;
        if (prompt->fits)
            return;
        buf_reset(out);
    }
    snprintf(keys, sizeof keys, "%s does not fit here; see `cordon pending`.  [n] reject  [s] skip",
             json_text_at(prompt->shown, "id"));
    add_keys(prompt, keys, window, out);
}

static void add_gone(const struct prompt *prompt, struct window window, struct buf *out)
{
    char text[128];
    snprintf(text, sizeof text, "%s is no longer waiting.  [Enter] go on (%zu held)  [q] quit",
             json_text_at(prompt->shown, "id"), json_array_size(prompt->requests));
    add_line(out, text, window.columns);
}

static void advance(struct prompt *prompt)
{
    if (prompt->shown) {
        tcflush(STDIN_FILENO, TCIFLUSH);
        prompt->phase = PROMPT_LIVE;
        return;
    }
    prompt->next %= json_array_size(prompt->requests);
    prompt->shown = json_incref(json_array_get(prompt->requests, prompt->next));
    start_settling(prompt);
}

void prompt_draw(struct prompt *prompt, struct buf *screen)
{
    if (prompt_is_due(prompt))
        advance(prompt);
    const struct window window = window_of(STDOUT_FILENO);
    AUTO_BUF struct buf text = { 0 };
    if (window.columns == 0)
        prompt->fits = false;
    else if (!prompt->shown)
        add_line(&text, "No request is waiting.  [q] quit", window.columns);
    else if (prompt->phase == PROMPT_GONE)
        add_gone(prompt, window, &text);
    else
        add_question(prompt, window, &text);
    prompt->rows_drawn = count_lines(&text);
    buf_add(screen, text.data, text.len);
}

static int answer(struct prompt *prompt, char key, struct error *err)
{
    const char *scope = key == 'y' ? "box" : key == 'o' ? "once" : key == 'a' ? "always" : NULL;
    const char *id = json_text_at(prompt->shown, "id");
    if (scope && prompt->fits)
        TRY(request_approve(prompt->state, id, scope, NULL, err));
    else if (key == 'n')
        TRY(request_reject(prompt->state, id, NULL, NULL, err));
    else if (key == 's')
        prompt->next++;
    else
        return 0;
    json_decref(take_ptr(&prompt->shown));
    return 0;
}

int prompt_take_keys(struct prompt *prompt, const char *keys, size_t len, struct error *err)
{
    if (len == 0 || (len == 1 && keys[0] && strchr(QUIT_KEYS, keys[0])))
        return fail(err, -ECANCELED, "quit");
    /* Several bytes at once are a paste, or the sequence of a key such as an arrow. */
    char key = len == 1 ? keys[0] : '\0';
    if (prompt->shown && prompt->phase == PROMPT_LIVE)
        return answer(prompt, key, err);
    if (prompt->phase == PROMPT_SETTLING)
        start_settling(prompt);
    else if (key == '\n' || key == '\r')
        json_decref(take_ptr(&prompt->shown));
    return 0;
}
