#include "cli/watch_prompt.h"

#include "base/say.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/request_view.h"
#include "control/requests.h"

#include <termios.h>

#define PAUSE_MS 1000
#define QUIT_KEYS "q\x03\x04"

static void pause_prompt(struct prompt *prompt)
{
    json_decref(take_ptr(&prompt->shown));
    prompt->paused_until = monotonic_milliseconds() + PAUSE_MS;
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
    pause_prompt(prompt);
    return 0;
}

bool prompt_is_due(const struct prompt *prompt)
{
    return !prompt->shown && json_array_size(prompt->requests) > 0 &&
           monotonic_milliseconds() >= prompt->paused_until;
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

static void add_question(struct prompt *prompt, struct window window, struct buf *out)
{
    char keys[128];
    snprintf(keys, sizeof keys,
             "[y] this box  [o] once  [a] always  [n] reject  [s] skip (%zu held)",
             json_array_size(prompt->requests));
    buf_add_text(out, "\n");
    int result = request_view(prompt->shown, window.columns, wants_colour(STDOUT_FILENO), out);
    add_line(out, keys, window.columns);
    prompt->fits = result == 0 && !out->failed && count_lines(out) < window.rows;
    if (prompt->fits)
        return;
    buf_reset(out);
    snprintf(keys, sizeof keys, "%s does not fit here; see `cordon pending`.  [n] reject  [s] skip",
             json_text_at(prompt->shown, "id"));
    add_line(out, keys, window.columns);
}

void prompt_draw(struct prompt *prompt, struct buf *screen)
{
    size_t count = json_array_size(prompt->requests);
    if (prompt_is_due(prompt)) {
        prompt->next %= count;
        prompt->shown = json_incref(json_array_get(prompt->requests, prompt->next));
        tcflush(STDIN_FILENO, TCIFLUSH);
    }
    const struct window window = window_of(STDOUT_FILENO);
    AUTO_BUF struct buf text = { 0 };
    if (window.columns == 0)
        prompt->fits = false;
    else if (prompt->shown)
        add_question(prompt, window, &text);
    else
        add_line(&text, count ? "One moment..." : "No request is waiting.  [q] quit",
                 window.columns);
    prompt->rows_drawn = count_lines(&text);
    buf_add(screen, text.data, text.len);
}

static int answer(struct prompt *prompt, char key, struct error *err)
{
    const char *scope = key == 'y' ? "box" : key == 'o' ? "once" : key == 'a' ? "always" : NULL;
    const char *id = json_text_at(prompt->shown, "id");
    if (scope && prompt->fits)
        return request_approve(prompt->state, id, scope, NULL, err);
    if (key == 'n')
        return request_reject(prompt->state, id, NULL, NULL, err);
    if (key == 's') {
        prompt->next++;
        pause_prompt(prompt);
    }
    return 0;
}

int prompt_take_keys(struct prompt *prompt, const char *keys, size_t len, struct error *err)
{
    if (len == 0 || (len == 1 && keys[0] && strchr(QUIT_KEYS, keys[0])))
        return fail(err, -ECANCELED, "quit");
    /* Several bytes at once are a paste, or the sequence of a key such as an arrow. */
    if (prompt->shown)
        return len == 1 ? answer(prompt, keys[0], err) : 0;
    pause_prompt(prompt);
    return 0;
}
