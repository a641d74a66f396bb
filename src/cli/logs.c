#include "cli/find_box.h"
#include "cli/verbs.h"
#include "host/control/terminal_filter.h"
#include "host/state/output_log.h"
#include "lib/base/fd.h"
#include "lib/base/options.h"
#include "lib/base/say.h"

static const struct option_spec options[] = {
    { "follow", OPTION_FLAG, 0, NULL, "go on until the box stops", 'f' },
    { 0 },
};

static int show(void *filters, int descriptor, const char *bytes, size_t len)
{
    if (!isatty(descriptor))
        return fd_write_all(descriptor, bytes, len);
    AUTO_BUF struct buf shown = { 0 };
    TRY(terminal_filter_feed((struct terminal_filter *)filters + descriptor, bytes, len, &shown));
    return fd_write_all(descriptor, shown.data, shown.len);
}

int verb_logs(char **argv)
{
    bool follow = false;
    const struct usage usage = {
        .synopsis = "cordon logs [BOX] [--follow]",
        .summary = "Print what a box's main command wrote in its last run.",
        .groups = { { options, &follow } },
        .max_operands = 1,
    };
    AUTO_STRLIST struct strlist operands = { 0 };
    AUTO(state_close) struct state state = STATE_INIT;
    AUTO(box_close) struct box box = BOX_INIT;
    struct error err;
    if (options_parse(&usage, argv, &operands, &err) < 0)
        return say_error(&err, EXIT_USAGE);
    /* Nothing here would read the terminal's answers, or switch its modes back. */
    struct terminal_filter filters[3] = { [1].only_colours = true, [2].only_colours = true };
    if (state_open(&state, &err) < 0 || cli_find_box(&state, &operands, &box, &err) < 0 ||
        output_log_read(&box, follow, show, filters, &err) < 0)
        return say_error(&err, EXIT_REFUSED);
    return 0;
}
