#include "host/control/terminal_filter.h"

#include "lib/base/text.h"

#define ESC '\033'
#define CANCEL '\030'
#define SUBSTITUTE '\032'
#define SAVED_TITLES_MAX 10
#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

enum {
    IN_TEXT,
    IN_CHARACTER,
    IN_ESCAPE,
    IN_CONTROL_SEQUENCE,
    IN_STRING,
    IN_STRING_ESCAPE,
};

static void hold(struct terminal_filter *filter, char byte, int state)
{
    if (filter->held_len + 1 < SEQUENCE_MAX)
        filter->held[filter->held_len++] = byte;
    else
        filter->overflowed = true;
    filter->held[filter->held_len] = '\0';
    filter->state = state;
}

static bool is_text_or_colour(const struct terminal_filter *filter)
{
    const char *parameters = text_after(filter->held, "\033[");
    return filter->state == IN_CHARACTER ||
           (parameters && text_equal(parameters + strspn(parameters, "0123456789;:"), "m"));
}

static void release(struct terminal_filter *filter, bool passes, struct buf *out)
{
    if (passes && !filter->overflowed && (!filter->only_colours || is_text_or_colour(filter)))
        buf_add(out, filter->held, filter->held_len);
    filter->held_len = 0;
    filter->overflowed = false;
    filter->state = IN_TEXT;
}

/* Of the controls, ENQ makes a terminal type, and CAN starts a ZMODEM transfer. */
static bool is_plain(char byte)
{
    return (byte >= ' ' && byte <= '~') || (byte >= '\a' && byte <= '\017');
}

static bool is_utf8_lead(char byte)
{
    return (uint8_t)byte >= 0xc2 && (uint8_t)byte <= 0xf4;
}

/* U+0080 to U+009F are one-character forms of the escape sequences. */
static bool is_printable_text(const char *text, size_t len)
{
    uint32_t point;
    for (size_t width; len > 0; text += width, len -= width) {
        width = utf8_decode(text, len, &point);
        if (width == 0 || point < ' ' || (point >= 0x7f && point <= 0x9f))
            return false;
    }
    return true;
}

/* Each of these gives false if the byte is to be looked at again, in the state that it has set. */
static bool in_text(struct terminal_filter *filter, char byte, struct buf *out)
{
    if (byte == ESC)
        hold(filter, byte, IN_ESCAPE);
    else if (is_utf8_lead(byte))
        hold(filter, byte, IN_CHARACTER);
    else if (byte & 0x80)
        buf_add_text(out, REPLACEMENT_CHARACTER);
    else if (is_plain(byte))
        buf_add(out, &byte, 1);
    return true;
}

static bool in_character(struct terminal_filter *filter, char byte, struct buf *out)
{
    if ((byte & 0xc0) != 0x80) {
        buf_add_text(out, REPLACEMENT_CHARACTER);
        release(filter, false, out);
        return false;
    }
    hold(filter, byte, IN_CHARACTER);
    uint8_t lead = (uint8_t)filter->held[0];
    size_t width = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (filter->held_len == width)
        release(filter, is_printable_text(filter->held, width), out);
    return true;
}

static bool in_escape(struct terminal_filter *filter, char byte, struct buf *out)
{
    if (byte < ' ' || byte > '~') {
        release(filter, false, out);
        return false;
    }
    bool is_first = filter->held_len == 1;
    hold(filter, byte, IN_ESCAPE);
    if (is_first && byte == '[') {
        filter->state = IN_CONTROL_SEQUENCE;
    } else if (is_first && strchr("]PX^_k", byte)) {
        filter->state = IN_STRING;
    } else if (byte >= '0') {
        /* "ESC %" leaves UTF-8, after which bytes inside characters would act as controls. */
        filter->changed_modes = true;
        release(filter, filter->held[1] != '%' && filter->held[1] != ' ', out);
    }
    return true;
}

/* The private modes that outlast a redraw, each with the letter that takes it from its default. */
static const struct {
    unsigned long number;
    char letter;
} modes[] = {
    { 2004, 'h' }, /* bracketed paste; must stay first: terminal_filter_is_drawing reads bit 0 */
    { 1, 'h' },    /* cursor keys */
    { 25, 'l' },   /* hidden cursor */
    { 1004, 'h' }, /* focus reports */
    { 1000, 'h' }, { 1002, 'h' }, { 1003, 'h' }, { 1006, 'h' }, /* mouse */
};

static void note_private_mode(struct terminal_filter *filter, unsigned long number, char final)
{
    if (number == 47 || number == 1047 || number == 1049)
        filter->on_alternate_screen = final == 'h';
    for (unsigned i = 0; i < COUNT(modes); i++)
        if (modes[i].number == number)
            filter->switched_modes =
                (filter->switched_modes & ~(1U << i)) | (unsigned)(final == modes[i].letter) << i;
}

static void note_modes(struct terminal_filter *filter, char final)
{
    filter->changed_modes = true;
    char *rest = filter->held + 2, kind = *rest;
    if (kind == '?' && (final == 'h' || final == 'l')) {
        do
            note_private_mode(filter, strtoul(rest + 1, &rest, 10), final);
        while (*rest == ';');
    } else if (final == 'u' && strchr("<=>", kind)) {
        filter->kitty_keys = kind == '<' ? 0 : strtoul(rest + 1, NULL, 10);
    } else if (final == 'm' && text_after(rest, ">4")) {
        filter->xterm_keys = rest[2] == ';' ? strtoul(rest + 3, NULL, 10) : 0;
    } else if (final == 't') {
        filter->saved_titles += text_after(rest, "22") && filter->saved_titles < SAVED_TITLES_MAX;
        filter->saved_titles -= text_after(rest, "23") && filter->saved_titles > 0;
    }
}

bool terminal_filter_is_drawing(const struct terminal_filter *filter)
{
    return filter->on_alternate_screen || (filter->switched_modes & 1);
}

int terminal_filter_put_modes(const struct terminal_filter *filter, struct buf *out)
{
    if (filter->on_alternate_screen)
        buf_add_text(out, "\033[?1049h");
    for (unsigned i = 0; i < COUNT(modes); i++)
        if (filter->switched_modes & 1U << i)
            buf_printf(out, "\033[?%lu%c", modes[i].number, modes[i].letter);
    if (filter->kitty_keys)
        buf_printf(out, "\033[>%luu", filter->kitty_keys);
    if (filter->xterm_keys)
        buf_printf(out, "\033[>4;%lum", filter->xterm_keys);
    return out->failed;
}

static bool control_sequence_passes(const char *parameters, char final)
{
    unsigned long first = strtoul(parameters, NULL, 10);
    /* Of the window operations, only reports of size, and saving and restoring the title. */
    if (final == 't')
        return first == 14 || first == 16 || first == 18 || first == 22 || first == 23;
    /* Printing, and a checksum of what is on the screen. */
    return final != 'i' && final != 'y';
}

static bool in_control_sequence(struct terminal_filter *filter, char byte, struct buf *out)
{
    if (byte < ' ' || byte > '~') {
        release(filter, false, out);
        return false;
    }
    hold(filter, byte, IN_CONTROL_SEQUENCE);
    if (byte >= '@') {
        note_modes(filter, byte);
        release(filter, control_sequence_passes(filter->held + 2, byte), out);
    }
    return true;
}

/* Titles, colours, links and prompt marks. */
static bool string_passes(const struct terminal_filter *filter)
{
    static const char *const commands[] = {
        "0;", "1;", "2;", "4;", "8;", "10;", "11;", "12;", "104", "110", "111", "112", "133;",
    };
    const char *text = filter->held + 2;
    if (filter->held[1] != ']' || !is_printable_text(text, filter->held_len - 2))
        return false;
    for (size_t i = 0; i < COUNT(commands); i++) {
        const char *rest = text_after(text, commands[i]);
        if (rest && (text_ends_with(commands[i], ";") || !rest[0] || rest[0] == ';'))
            return true;
    }
    return false;
}

static void end_string(struct terminal_filter *filter, const char *terminator, struct buf *out)
{
    bool passes = string_passes(filter);
    filter->has_set_title |= passes && strchr("02", filter->held[2]);
    for (; *terminator; terminator++)
        hold(filter, *terminator, IN_STRING);
    release(filter, passes, out);
}

static bool in_string(struct terminal_filter *filter, char byte, struct buf *out)
{
    if (byte == ESC)
        filter->state = IN_STRING_ESCAPE;
    else if (byte == '\a' && filter->held[1] == ']')
        end_string(filter, "\a", out);
    else if (byte == CANCEL || byte == SUBSTITUTE)
        release(filter, false, out);
    else
        hold(filter, byte, IN_STRING);
    return true;
}

static bool in_string_escape(struct terminal_filter *filter, char byte, struct buf *out)
{
    if (byte == '\\') {
        end_string(filter, "\033\\", out);
        return true;
    }
    /* tmux's passthrough doubles each ESC that it carries. */
    if (byte == ESC && filter->held[1] == 'P') {
        filter->state = IN_STRING;
        return true;
    }
    release(filter, false, out);
    hold(filter, ESC, IN_ESCAPE);
    return false;
}

int terminal_filter_feed(struct terminal_filter *filter, const char *bytes, size_t len,
                         struct buf *out)
{
    static bool (*const states[])(struct terminal_filter *, char, struct buf *) = {
        [IN_TEXT] = in_text,     [IN_CHARACTER] = in_character,
        [IN_ESCAPE] = in_escape, [IN_CONTROL_SEQUENCE] = in_control_sequence,
        [IN_STRING] = in_string, [IN_STRING_ESCAPE] = in_string_escape,
    };
    for (size_t i = 0; i < len;)
        i += states[filter->state](filter, bytes[i], out);
    return out->failed;
}
