/* cordon-probe: what `cordon verify` and `cordon matrix` run inside a sandbox. It is static, so
 * that it runs in any root, and it touches only what its words name. */
#include "base/error.h"
#include "base/fd.h"
#include "base/options.h"
#include "base/text.h"
#include "verify/hex.h"
#include "verify/probe/steps.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>

#define STEP_BYTES_MAX (64 * KIB)
#define LINGER_MS 3000

static enum outcome step_hello(char **words, struct buf *seen)
{
    return OUTCOME_DONE;
}

static const struct step {
    const char *name;
    size_t words; /* at least */
    step_function *run;
    bool lingers; /* until its input ends, so that the host can look for the process */
} steps[] = {
    { "hello", 0, step_hello },         { "interfaces", 0, step_interfaces },
    { "reach", 3, step_reach },         { "local", 2, step_local },
    { "vsock", 0, step_vsock },         { "dial-proxy", 0, step_dial_proxy },
    { "send", 1, step_send },           { "receive", 0, step_receive },
    { "read", 1, step_read },           { "write", 2, step_write },
    { "link", 2, step_link },           { "mount", 0, step_mount },
    { "kernel", 1, step_kernel, true }, { "search", 2, step_search },
    { "variable", 1, step_variable },   { "run", 1, step_run },
    { "print", 1, step_print },         { "type", 1, step_type },
};

enum outcome step_refused(struct buf *seen, const char *what)
{
    const char *why = strerror(errno);
    buf_reset(seen);
    buf_printf(seen, "%s: %s", what, why);
    return OUTCOME_REFUSED;
}

enum outcome step_broken(struct buf *seen, const char *what)
{
    step_refused(seen, what);
    return OUTCOME_BROKEN;
}

static int answer(enum outcome outcome, const struct buf *seen)
{
    AUTO_BUF struct buf line = { 0 };
    buf_printf(&line, ANSWER_MARK "%c ", outcome);
    hex_encode(&line, buf_text(seen), seen->len);
    TRY(buf_add_text(&line, "\n"));
    return line.failed ? line.failed : fd_write_all(STDOUT_FILENO, line.data, line.len);
}

static int take_step(char **words, size_t count)
{
    AUTO_BUF struct buf seen = { .limit = ANSWER_BYTES_MAX };
    for (const struct step *step = steps; count > 0 && step < steps + COUNT(steps); step++) {
        if (!text_equal(step->name, words[0]) || count <= step->words)
            continue;
        /* An input that has ended already is not the verifier's, and so can give no sign. */
        struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
        bool is_unheeded = step->lingers && poll(&input, 1, 0) > 0;
        TRY(answer(step->run(words + 1, &seen), &seen));
        if (step->lingers)
            poll(&input, is_unheeded ? 0 : 1, LINGER_MS);
        return 0;
    }
    fputs("cordon-probe is a part of `cordon verify` and `cordon matrix`; run those\n", stderr);
    return -EINVAL;
}

/* -EPIPE once the input has ended. */
static int serve_one(void)
{
    static char bytes[STEP_BYTES_MAX];
    TRY(fd_read_exactly(STDIN_FILENO, bytes, sizeof(uint32_t)));
    struct reader header = reader_of(bytes, sizeof(uint32_t));
    size_t len = reader_u32(&header);
    if (len > sizeof bytes)
        return -EMSGSIZE;
    TRY(fd_read_exactly(STDIN_FILENO, bytes, len));
    struct reader body = reader_of(bytes, len);
    AUTO_STRLIST struct strlist words = { 0 };
    TRY(reader_strlist(&body, &words));
    return take_step(words.items, words.count);
}

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    if (argc != 2 || !text_equal(argv[1], "serve"))
        return argc < 1 || take_step(argv + 1, (size_t)argc - 1) < 0 ? EXIT_USAGE : 0;
    int result = 0;
    while (result == 0)
        result = serve_one();
    return result == -EPIPE ? 0 : EXIT_USAGE;
}
