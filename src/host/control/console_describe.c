/* The terminal that a job is given. The monitor receives the result, and does not link this. */
#include "host/control/console.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/link/control.h"

#include <sodium.h>

#define TERMINFO_MAX (32 * KIB)
#define TERMINFO_FOLDERS "/etc/terminfo:/lib/terminfo:/usr/share/terminfo"

static bool read_terminfo(const char *folder, const char *type, struct buf *entry)
{
    AUTO_FREE char *path = text_format("%s/%c/%s", folder, type[0], type);
    buf_reset(entry);
    return folder[0] == '/' && path && file_read(AT_FDCWD, path, entry) == 0 &&
           (text_after(buf_text(entry), "\x1a\x01") || text_after(buf_text(entry), "\x1e\x02"));
}

/* Looks where ncurses does, in its order. */
static void add_terminfo(const char *type, struct strlist *env)
{
    AUTO_BUF struct buf entry = { .limit = TERMINFO_MAX };
    AUTO_FREE char *folders =
        text_format("%s:%s/.terminfo:%s:" TERMINFO_FOLDERS, getenv("TERMINFO") ?: "",
                    getenv("HOME") ?: "", getenv("TERMINFO_DIRS") ?: "");
    char *rest = strchr(type, '/') ? NULL : folders;
    const char *folder = strsep(&rest, ":");
    while (folder && !read_terminfo(folder, type, &entry))
        folder = strsep(&rest, ":");
    AUTO_FREE char *hex = folder ? malloc(2 * entry.len + 1) : NULL;
    if (hex)
        strlist_addf(env, TERMINFO_ENTRY "=%s",
                     sodium_bin2hex(hex, 2 * entry.len + 1, (uint8_t *)entry.data, entry.len));
}

void console_describe(struct job_request *request)
{
    request->size = console_size();
    if (console_owns_terminal())
        console_describe_terminal(request, isatty(STDERR_FILENO) ? TERMINAL_ERRORS : 0);
}

void console_describe_terminal(struct job_request *request, unsigned errors)
{
    request->terminal = TERMINAL_INPUT | TERMINAL_OUTPUT | errors;
    const char *type = getenv("TERM") ?: "xterm", *colours = getenv("COLORTERM");
    strlist_addf(&request->env, "TERM=%s", type);
    add_terminfo(type, &request->env);
    if (colours)
        strlist_addf(&request->env, "COLORTERM=%s", colours);
}
