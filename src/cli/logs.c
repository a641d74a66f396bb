/* `cordon logs`: replaying a box's output. */
#include "cli/call.h"
#include "cli/verbs.h"
#include "host/control/terminal_filter.h"
#include "host/state/output_log.h"
#include "lib/base/fd.h"

struct logs_flags {
    bool follow;
    bool all;
};

static const struct option_spec options[] = {
    { "all", OPTION_FLAG, offsetof(struct logs_flags, all), NULL,
      "the earlier runs too, oldest first", 'a' },
    { "follow", OPTION_FLAG, offsetof(struct logs_flags, follow), NULL, "go on until the box stops",
      'f' },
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

static int print_output(struct call *call, struct error *err)
{
    const struct logs_flags *flags = call->flags;
    /* Nothing here would read the terminal's answers, or switch its modes back. */
    struct terminal_filter filters[3] = { [1].only_colours = true, [2].only_colours = true };
    if (flags->all)
        TRY(output_log_read_earlier(&call->box, show, filters, err));
    TRY(output_log_read(&call->box, flags->follow, show, filters, err));
    return 0;
}

int verb_logs(char **argv)
{
    struct logs_flags flags = { 0 };
    struct call call = { print_output, NEEDS_BOX, &flags };
    const struct usage usage = {
        .synopsis = "cordon logs [BOX] [--all] [--follow]",
        .summary = "Print what a box's main command wrote in its last run.",
        .groups = { { options, &flags } },
        .max_operands = 1,
    };
    return call_perform(&call, &usage, argv);
}
