#include "unit.h"

#include "host/control/terminal_filter.h"

#include <string.h>

/* However the input is split, the result must be the same. */
static void assert_filtered(const char *input, const char *expected, bool only_colours)
{
    size_t len = strlen(input);
    for (size_t split = 0; split <= len; split++) {
        struct terminal_filter filter = { .only_colours = only_colours };
        AUTO_BUF struct buf out = { 0 };
        terminal_filter_feed(&filter, input, split, &out);
        terminal_filter_feed(&filter, input + split, len - split, &out);
        assert_string_equal(buf_text(&out), expected);
    }
}

static void what_draws_the_screen_passes(void **state)
{
    static const char *const harmless[] = {
        "caf\xc3\xa9 \xe2\x9c\x93\r\n\t\b\a",
        "\033[1;38:5:196mred\033[0m",
        "\033[?1049h\033[2J\033[H\033[6n",
        "\0337\033(B\0338",
        "\033]0;title\a",
        "\033]8;;https://a.test\033\\link\033]8;;\033\\",
    };
    for (size_t i = 0; i < COUNT(harmless); i++)
        assert_filtered(harmless[i], harmless[i], false);
}

static void what_reaches_past_the_screen_is_dropped(void **state)
{
    static const char *const harmful[] = {
        "a\033]52;c;eA==\ab",
        "a\033]052;c;?\033\\b",
        "a\033]1337;File=name=eA==:eA==\ab",
        "a\033]5113;ac=send\033\\b",
        "a\033Ptmux;\033\033]52;c;eA==\a\033\033\\\033\\b",
        "a\033_Gf=100,t=f;L2V0Yw==\033\\b",
        "a\033[5i\033[21t\005\030b",
        "a\033]0;\xc2\x9c\xc2\x9d\ab",
        "a\033]0;title\033]52;c;eA==\ab",
        "a\033%@b",
    };
    for (size_t i = 0; i < COUNT(harmful); i++)
        assert_filtered(harmful[i], "ab", false);
}

static void a_sequence_cannot_be_put_together_from_what_is_left(void **state)
{
    assert_filtered("\033\033]52;c;x\a]52;c;y\a", "]52;c;y\a", false);
    assert_filtered("\033\n]52;c;y\a", "\n]52;c;y\a", false);
    assert_filtered("\xc2\x9d"
                    "52;c;y",
                    "52;c;y", false);
    assert_filtered("\xc2\005\x9d", "\xef\xbf\xbd\xef\xbf\xbd", false);
}

static void a_replay_keeps_only_colours(void **state)
{
    assert_filtered("\033[?1049h\033[31m\xc3\xa9\033[6n\033]0;t\a", "\033[31m\xc3\xa9", true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_draws_the_screen_passes),
        cmocka_unit_test(what_reaches_past_the_screen_is_dropped),
        cmocka_unit_test(a_sequence_cannot_be_put_together_from_what_is_left),
        cmocka_unit_test(a_replay_keeps_only_colours),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
