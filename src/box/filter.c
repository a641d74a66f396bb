/* `cordon filter`: what git runs in a box in place of the user's filters. For a file that is
 * unchanged since the box started, it prints the saved work-tree or stored form. Any other content
 * passes unchanged, and is filtered on the host. */
#include "box/files.h"
#include "box/verbs.h"
#include "lib/base/fd.h"
#include "lib/base/options.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "lib/link/control.h"

#include <fcntl.h>
#include <sys/param.h>

#define CHUNK (64 * KIB)

/* The input so far: `matched` bytes as in the known file, then `rest`. */
struct comparison {
    int known;
    uint64_t matched;
    char rest[CHUNK];
    size_t rest_len;
};

/* Reads the input up to its first difference. Gives 1 if there is none. */
static int compare(struct comparison *self)
{
    char expected[CHUNK];
    for (;; self->matched += self->rest_len) {
        ssize_t got = TEMP_FAILURE_RETRY(read(STDIN_FILENO, self->rest, sizeof self->rest));
        if (got < 0)
            return last_errno();
        self->rest_len = (size_t)got;
        ssize_t had = pread(self->known, expected, MAX(self->rest_len, 1), (off_t)self->matched);
        if (had != got || memcmp(expected, self->rest, self->rest_len) != 0)
            return 0;
        if (got == 0)
            return 1;
    }
}

static int pass_input(const struct comparison *self, int to)
{
    TRY(files_copy(self->known, to, self->matched));
    TRY(fd_write_all(to, self->rest, self->rest_len));
    return files_copy(STDIN_FILENO, to, UINT64_MAX);
}

/* The LFS filter needs no secret, so the box's own git-lfs, if any, handles changed content. */
static int pass_through_lfs(const struct comparison *self, char *step, char *path,
                            struct error *err)
{
    static char script[] = "command -v git-lfs >/dev/null || exec cat; exec git-lfs \"$@\"";
    AUTO_CLOSE int read_end = -1;
    AUTO_CLOSE int write_end = -1;
    TRY(fd_pipe(&read_end, &write_end));
    const struct spawn how = {
        .path = "/bin/sh",
        .argv = (char *const[]){ "sh", "-c", script, "sh", step, "--", path, NULL },
        .envp = environ,
        .fds = (const int[]){ read_end, STDOUT_FILENO, STDERR_FILENO },
        .fd_count = 3,
    };
    pid_t pid = spawn(&how, err);
    TRY(pid);
    close_fd(&read_end);
    int result = pass_input(self, write_end);
    close_fd(&write_end);
    return spawn_wait(pid) == 0 ? result : -EIO;
}

static int open_form(const char *folder, const char *path)
{
    AUTO_FREE char *whole = path_join(folder, path);
    return whole ? open(whole, O_RDONLY | O_CLOEXEC) : -1;
}

static int filter(char *step, char *path, bool is_lfs, struct error *err)
{
    bool cleans = text_equal(step, "clean");
    AUTO_CLOSE int work = open_form(BOX_FILTERED_WORK, path);
    AUTO_CLOSE int stored = open_form(BOX_FILTERED_STORED, path);
    struct comparison comparison = { .known = cleans ? work : stored };
    int is_known = work >= 0 && stored >= 0 ? compare(&comparison) : 0;
    TRY(is_known);
    if (is_known)
        return files_copy(cleans ? stored : work, STDOUT_FILENO, UINT64_MAX);
    return is_lfs ? pass_through_lfs(&comparison, step, path, err)
                  : pass_input(&comparison, STDOUT_FILENO);
}

int verb_filter(char **argv)
{
    static const struct option_spec options[] = {
        { "lfs", OPTION_FLAG, 0, NULL, "hand other content to git-lfs" },
        { 0 },
    };
    bool is_lfs = false;
    const struct usage usage = {
        .synopsis = "cordon filter clean|smudge [--lfs] -- PATH",
        .summary = "Stand in for one of the user's git filters. Git runs this.",
        .groups = { { options, &is_lfs } },
        .min_operands = 2,
        .max_operands = 2,
    };
    AUTO_STRLIST struct strlist operands = { 0 };
    struct error err;
    if (options_parse(&usage, argv, &operands, &err) < 0)
        return say_error(&err, EXIT_USAGE);
    int result = filter(operands.items[0], operands.items[1], is_lfs, &err);
    if (result < 0)
        error_set(&err, result, "cannot filter %s: %m", operands.items[1]);
    return result < 0 ? say_error(&err, EXIT_REFUSED) : 0;
}
