/* Runs each target on each of its seeds, and then again for every allocation that this made, with
 * that one failing. The target must refuse, or give the same result; the sanitizers see to the
 * rest. The linker routes our own allocations here, and a hook routes libevent's. */
#include "fuzz.h"

#include "lib/base/json.h"
#include "lib/base/options.h"
#include "lib/base/spawn.h"

#include <event2/event.h>
#include <stdarg.h>
#include <stdio.h>

static struct {
    const char *target;
    size_t seed;
    size_t allocations;
    size_t failing; /* counted from 1; 0 for none */
} run;

bool memory_is_short(void)
{
    return run.failing > 0 && run.allocations >= run.failing;
}

void fuzz_broken(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: %s, seed %zu, allocation %zu failing: this does not hold: %s\n", file,
            line, run.target, run.seed, run.failing, condition);
    abort();
}

static bool fails_now(void)
{
    if (++run.allocations != run.failing)
        return false;
    errno = ENOMEM;
    return true;
}

#define WRAP(type, name, failure, parameters, arguments)          \
    type __real_##name parameters;                                \
    type __wrap_##name parameters;                                \
    type __wrap_##name parameters                                 \
    {                                                             \
        return fails_now() ? (failure) : __real_##name arguments; \
    }

WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *old, size_t size), (old, size))
WRAP(void *, reallocarray, NULL, (void *old, size_t count, size_t size), (old, count, size))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(char *, strndup, NULL, (const char *text, size_t len), (text, len))
WRAP(int, vasprintf, -1, (char **text, const char *format, va_list values), (text, format, values))

static int attempt(const struct fuzz_target *target, size_t failing, struct buf *result)
{
    /* With its room made here, a failure is always the target's own. */
    run.failing = 0;
    REQUIRE(buf_reserve(result, 64 * KIB));
    run.allocations = 0;
    run.failing = failing;
    return target->run(target->seeds[run.seed].bytes, target->seeds[run.seed].len, result);
}

static size_t fail_each_allocation(const struct fuzz_target *target)
{
    AUTO_BUF struct buf expected = { 0 };
    int code = attempt(target, 0, &expected);
    REQUIRE(run.seed > 0 || (code >= 0 && expected.len > 0));
    size_t count = run.allocations;
    for (size_t failing = 1; failing <= count; failing++) {
        AUTO_BUF struct buf result = { 0 };
        if (attempt(target, failing, &result) < 0 || (code >= 0 && same_bufs(&result, &expected)))
            continue;
        fprintf(stderr, "expected: %s\ngot: %s\n", buf_text(&expected), buf_text(&result));
        fuzz_broken(__FILE__, __LINE__, "it refuses, or gives the same result");
    }
    return count;
}

/* So no caller ever sees one of its allocations fail. */
static void check_that_jansson_ends_the_program(void)
{
    pid_t child = fork();
    if (child == 0) {
        close(STDERR_FILENO);
        run.failing = run.allocations + 1;
        _exit(json_from_strlist(&(struct strlist){ 0 }) != NULL);
    }
    REQUIRE(spawn_wait(child) == EXIT_CORDON_FAILED);
}

int main(int argc, char **argv)
{
    check_that_jansson_ends_the_program();
    json_set_alloc_funcs(__real_malloc, free);
    event_set_mem_functions(__wrap_malloc, __wrap_realloc, free);
    size_t total = 0;
    for (const struct fuzz_target *target = fuzz_targets; target->name; target++) {
        if (argc > 1 && !text_equal(argv[1], target->name))
            continue;
        size_t failed = 0;
        run.target = target->name;
        for (run.seed = 0; run.seed < SEEDS_MAX && target->seeds[run.seed].bytes; run.seed++)
            failed += fail_each_allocation(target);
        printf("%s: failed each of %zu allocations\n", target->name, failed);
        total += failed;
    }
    return total > 0 ? 0 : 1;
}
