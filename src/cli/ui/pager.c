#include "cli/ui/pager.h"

#include "lib/base/fd.h"
#include "lib/base/say.h"
#include "lib/base/spawn.h"
#include "lib/base/strlist.h"
#include "lib/base/text.h"

#include <poll.h>
#include <signal.h>

#define LESS "/usr/bin/less"

static const char *pager_command(void)
{
    const char *chosen = getenv("CORDON_PAGER") ?: getenv("PAGER"), *terminal = getenv("TERM");
    if (chosen)
        return chosen[0] ? chosen : NULL;
    return terminal && !text_equal(terminal, "dumb") && access(LESS, X_OK) == 0 ? LESS : NULL;
}

/* The user's PATH may lead into the workspace, so the pager gets the system's. */
static int pager_environment(struct strlist *environment)
{
    strlist_add(environment, "PATH=/usr/local/bin:/usr/bin:/bin");
    if (!getenv("LESS"))
        strlist_add(environment, "LESS=FRX");
    for (char **variable = environ; *variable; variable++)
        if (!text_after(*variable, "PATH="))
            strlist_add(environment, *variable);
    return environment->failed;
}

int pager_open(struct pager *pager, struct error *err)
{
    /* A reader that exits early must not kill this process before it has cleaned up. */
    signal(SIGPIPE, SIG_IGN);
    pager->out = stdout;
    const char *command = pager_command();
    if (!command || !isatty(STDOUT_FILENO))
        return 0;
    AUTO_STRLIST struct strlist environment = { 0 };
    AUTO_CLOSE int read_end = -1;
    AUTO_CLOSE int write_end = -1;
    if (pager_environment(&environment) < 0 || fd_pipe(&read_end, &write_end) < 0)
        return fail(err, -errno, "cannot start the pager: %m");
    const struct spawn how = {
        .path = "/bin/sh",
        .argv = (char *const[]){ "sh", "-c", (char *)command, NULL },
        .envp = environment.items,
        .fds = (const int[]){ read_end, STDOUT_FILENO, STDERR_FILENO },
        .fd_count = 3,
    };
    pager->pid = spawn(&how, err);
    TRY(pager->pid);
    /* Ctrl-C is the pager's now. */
    signal(SIGINT, SIG_IGN);
    pager->out = fdopen(write_end, "w");
    if (!pager->out)
        return fail_memory(err);
    take_fd(&write_end);
    return 0;
}

void pager_close(struct pager *pager)
{
    /* A reader that left early, as `head` does, is no failure. Poll reports a closed pipe even with
     * no events asked for. */
    if (pager->out == stdout && poll(&(struct pollfd){ .fd = STDOUT_FILENO }, 1, 0) > 0)
        clearerr(stdout);
    if (pager->pid <= 0)
        return;
    if (pager->out)
        fclose(pager->out);
    spawn_wait(pager->pid);
    signal(SIGINT, SIG_DFL);
    *pager = (struct pager){ 0 };
}

/* Within a hunk, "+++" is a line that was added, and no heading. */
static const char *colour_of(const char *line, bool *in_hunk)
{
    if (text_after(line, "diff --git ") || text_after(line, "commit ") || text_after(line, "@@"))
        *in_hunk = line[0] == '@';
    if (line[0] == '@' && *in_hunk)
        return "\033[36m";
    if (!*in_hunk)
        return line[0] == ' ' ? NULL : "\033[1m";
    return line[0] == '+' ? "\033[32m" : line[0] == '-' ? "\033[31m" : NULL;
}

/* True if git has only named a binary. */
static bool show_lines(FILE *in, FILE *out, bool coloured)
{
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    bool in_hunk = false, names_binary = false;
    for (ssize_t len; !ferror(out) && (len = getline(&line, &capacity, in)) > 0;) {
        AUTO_BUF struct buf shown = { .limit = SIZE_MAX / 4 };
        text_escape(&shown, line, (size_t)len - (line[len - 1] == '\n'), ESCAPE_LINES);
        names_binary |= text_after(line, "Binary files ") != NULL;
        const char *colour = coloured ? colour_of(line, &in_hunk) : NULL;
        fprintf(out, "%s%s%s\n", colour ?: "",
                shown.failed ? "(a line too long to show)" : buf_text(&shown),
                colour ? "\033[m" : "");
    }
    return names_binary;
}

int patch_show(int patch, FILE *out, int terminal, bool escapes, struct error *err)
{
    AUTO_CLOSE int own = dup(patch);
    FILE *in = fdopen(own, "r");
    if (!in)
        return fail(err, -errno, "cannot read the patch: %m");
    take_fd(&own);
    char chunk[64 * KIB];
    bool names_binary = false;
    if (escapes || isatty(terminal))
        names_binary = show_lines(in, out, wants_colour(terminal));
    else
        for (size_t len; !ferror(out) && (len = fread(chunk, 1, sizeof chunk, in)) > 0;)
            fwrite(chunk, 1, len, out);
    int code = (fflush(out) != 0 || ferror(out) || ferror(in)) && errno != EPIPE ? last_errno() : 0;
    fclose(in);
    return code < 0 ? fail(err, code, "cannot write the patch: %m") : names_binary;
}
