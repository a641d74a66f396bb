#include "cli/ui/request_view.h"

#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <sys/ioctl.h>
#include <sys/param.h>

#define COLUMNS_MIN 20
#define REASON_LINES_MAX 4

struct page {
    struct buf *out;
    size_t columns;
    bool colour;
};

struct paragraph {
    const char *margin;
    const char *style; /* SGR parameters */
    size_t most_lines;
};

static const struct paragraph plain = { "  ", NULL, SIZE_MAX };

struct window window_of(int fd)
{
    struct winsize size = { 0 };
    if (ioctl(fd, TIOCGWINSZ, &size) < 0)
        return (struct window){ 0 };
    return (struct window){ size.ws_col ? MAX(size.ws_col, COLUMNS_MIN) : 80,
                            size.ws_row ? size.ws_row : 24 };
}

struct layout layout_of_output(void)
{
    const struct window window = window_of(STDOUT_FILENO);
    return (struct layout){ window.columns, wants_colour(STDOUT_FILENO), MAX(window.rows / 3, 1) };
}

size_t text_fitting(const char *text, size_t columns)
{
    size_t len = strlen(text), at = 0;
    for (size_t used = 0; columns > 0 && at < len;) {
        uint32_t point = 0;
        size_t bytes = MAX(utf8_decode(text + at, len - at, &point), 1);
        /* Terminals disagree on widths, so all but ASCII counts as wide. */
        used += point < 0x80 ? 1 : 2;
        if (used > columns)
            return at;
        at += bytes;
    }
    return len;
}

static size_t line_length(const char *text, size_t columns)
{
    size_t len = text_fitting(text, columns);
    const char *space = text[len] ? memrchr(text, ' ', len + 1) : NULL;
    return space && space > text ? (size_t)(space - text) : len;
}

/* Gives false if the text was cut. */
static bool add_paragraph(const struct page *page, const struct paragraph *form, const char *text)
{
    AUTO_BUF struct buf safe = { 0 };
    if (text_escape(&safe, text, strlen(text), ESCAPE_LINE) < 0)
        page->out->failed = safe.failed;
    size_t room = page->columns ? page->columns - 1 - strlen(form->margin) : 0;
    const char *rest = buf_text(&safe);
    size_t lines = 0;
    for (; *rest && lines <= form->most_lines; lines++) {
        if (lines == form->most_lines)
            rest = "[and more]";
        size_t len = line_length(rest, room);
        bool styled = page->colour && form->style;
        buf_printf(page->out, "%s%s%s%s%.*s%s\n", form->margin, styled ? "\033[" : "",
                   styled ? form->style : "", styled ? "m" : "", (int)len, rest,
                   styled ? "\033[0m" : "");
        rest += len + strspn(rest + len, " ");
    }
    return lines <= form->most_lines;
}

/* A summary holds no space that a box chose, so a warning in it is the host's. */
static void add_summary(const struct page *page, const char *summary)
{
    static const struct paragraph warning = { "  ", "1;31", SIZE_MAX };
    const struct paragraph *form = &plain;
    for (const char *next; (next = strstr(summary, ". Warning: ")); summary = next + 2) {
        AUTO_FREE char *part = strndup(summary, (size_t)(next + 1 - summary));
        if (!part)
            page->out->failed = -ENOMEM;
        add_paragraph(page, form, part ? part : "");
        form = &warning;
    }
    add_paragraph(page, form, summary);
}

static void add_preview(const struct page *page, const char *preview, size_t most_lines)
{
    add_paragraph(page, &plain, "The start of what it would send, in the box's own bytes:");
    if (!add_paragraph(page, &(struct paragraph){ "  | ", "2", most_lines }, preview))
        add_paragraph(page, &plain, "`cordon pending --full` shows the whole preview.");
}

int request_view(const json_t *request, struct layout layout, struct buf *out)
{
    static const struct paragraph heading = { "", "1", SIZE_MAX };
    static const struct paragraph quotation = { "  > ", "2", REASON_LINES_MAX };
    const struct page page = { out, layout.columns, layout.colour };
    const char *id, *box, *workspace, *summary, *why = json_text_at(request, "why");
    json_int_t left;
    if (json_unpack((json_t *)request, "{s:s, s:s, s:s, s:s, s:I}", "id", &id, "box", &box,
                    "workspace", &workspace, "summary", &summary, "seconds_left", &left) < 0)
        return -EBADMSG;
    const char *node = json_text_at(request, "node");
    AUTO_FREE char *title = text_format("%s  from box %s%s%s in %s, %s left", id, box,
                                        node ? " on the node " : "", node ? node : "", workspace,
                                        format_duration((uint64_t)MAX(left, 1) * 1000).text);
    if (!title)
        return -ENOMEM;
    add_paragraph(&page, &heading, title);
    add_summary(&page, summary);
    if (why) {
        add_paragraph(&page, &plain, "The agent's own words, which nobody has checked:");
        add_paragraph(&page, &quotation, why);
    }
    if (json_text_at(request, "preview"))
        add_preview(&page, json_text_at(request, "preview"), layout.preview_lines);
    return out->failed;
}
