/* Reads steps, runs them and prints their answers. Shared by cordon-probe and probe.wasm. */
#include "lib/base/error.h"
#include "lib/base/options.h"
#include "lib/base/text.h"
#include "services/verify/hex.h"
#include "services/verify/probe/steps.h"

#include <poll.h>
#include <stdio.h>
#include <time.h>

#define STEP_BYTES_MAX (64 * KIB)
#define STAY_ALIVE_MS 3000

enum outcome step_hello(char **words, struct buf *seen)
{
    return OUTCOME_DONE;
}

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

static bool print(const char *text)
{
    return fputs(text, stdout) >= 0 && fflush(stdout) == 0;
}

/* TEXT: to standard output, as it is. */
enum outcome step_print(char **words, struct buf *seen)
{
    return print(words[0]) ? OUTCOME_DONE : step_broken(seen, "print");
}

/* NAME: gives its value. */
enum outcome step_variable(char **words, struct buf *seen)
{
    const char *value = getenv(words[0]);
    return value && buf_add_text(seen, value) == 0 ? OUTCOME_DONE : OUTCOME_REFUSED;
}

/* Gives "NANOSECONDS_SINCE_BOOT ". */
enum outcome step_clock(char **words, struct buf *seen)
{
    struct timespec now;
    if (clock_gettime(CLOCK_MONOTONIC, &now) < 0)
        return step_broken(seen, "cannot read the clock");
    buf_printf(seen, "%lld ", (long long)now.tv_sec * 1000000000 + now.tv_nsec);
    return OUTCOME_DONE;
}

static int answer(enum outcome outcome, const struct buf *seen)
{
    AUTO_BUF struct buf line = { 0 };
    buf_printf(&line, ANSWER_MARK "%c ", outcome);
    hex_encode(&line, buf_text(seen), seen->len);
    TRY(buf_add_text(&line, "\n"));
    return print(line.data) ? 0 : -EPIPE;
}

static int take_step(const struct step *steps, char **words, size_t count)
{
    AUTO_BUF struct buf seen = { .limit = ANSWER_BYTES_MAX };
    for (const struct step *step = steps; count > 0 && step->name; step++) {
        if (!text_equal(step->name, words[0]) || count <= step->words)
            continue;
        /* If the input is already closed, its end cannot signal anything: wait the full time. */
        struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
        bool input_is_closed = step->stays_alive && poll(&input, 1, 0) > 0;
        TRY(answer(step->run(words + 1, &seen), &seen));
        if (step->stays_alive)
            poll(&input, input_is_closed ? 0 : 1, STAY_ALIVE_MS);
        return 0;
    }
    fputs("cordon-probe is a part of `cordon verify` and `cordon matrix`; run those\n", stderr);
    return -EINVAL;
}

/* -EPIPE once the input has ended. */
static int serve_one(const struct step *steps)
{
    static char bytes[STEP_BYTES_MAX];
    if (fread(bytes, sizeof(uint32_t), 1, stdin) != 1)
        return -EPIPE;
    struct reader header = reader_of(bytes, sizeof(uint32_t));
    size_t len = reader_u32(&header);
    if (len > sizeof bytes)
        return -EMSGSIZE;
    if (fread(bytes, 1, len, stdin) != len)
        return -EPIPE;
    struct reader body = reader_of(bytes, len);
    AUTO_STRLIST struct strlist words = { 0 };
    TRY(reader_strlist(&body, &words));
    return take_step(steps, words.items, words.count);
}

int steps_serve(const struct step *steps, int argc, char **argv)
{
    if (argc != 2 || !text_equal(argv[1], "serve"))
        return argc < 1 || take_step(steps, argv + 1, (size_t)argc - 1) < 0 ? EXIT_USAGE : 0;
    int result = 0;
    while (result == 0)
        result = serve_one(steps);
    return result == -EPIPE ? 0 : EXIT_USAGE;
}
