/* Runs one target under libFuzzer, which leaves alone the options that start with two dashes:
 * --target=NAME chooses it, and --seeds=FOLDER writes its seeds there first. With neither, this
 * lists the targets. */
#include "fuzz.h"

#include <stdio.h>

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const char *bytes, size_t len);

static const struct fuzz_target *chosen;

bool memory_is_short(void)
{
    return false;
}

void fuzz_broken(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

static const char *option(char **argv, const char *prefix)
{
    while (*argv && !text_after(*argv, prefix))
        argv++;
    return *argv ? text_after(*argv, prefix) : NULL;
}

static void write_seeds(const char *folder)
{
    for (size_t i = 0; i < SEEDS_MAX && chosen->seeds[i].bytes; i++) {
        AUTO_FREE char *path = text_format("%s/seed-%zu", folder, i);
        FILE *file = path ? fopen(path, "we") : NULL;
        REQUIRE(file && fwrite(chosen->seeds[i].bytes, chosen->seeds[i].len, 1, file) == 1);
        REQUIRE(fclose(file) == 0);
    }
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    const char *name = option(*argv, "--target="), *folder = option(*argv, "--seeds=");
    for (const struct fuzz_target *target = fuzz_targets; target->name; target++) {
        if (!name)
            puts(target->name);
        else if (text_equal(name, target->name))
            chosen = target;
    }
    if (!chosen)
        exit(name ? 2 : 0);
    if (folder)
        write_seeds(folder);
    return 0;
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t len)
{
    AUTO_BUF struct buf result = { 0 };
    chosen->run(bytes, len, &result);
    return 0;
}
