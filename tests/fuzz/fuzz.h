/* A target gives any bytes to a parser, and requires what must then hold. Two drivers run the
 * targets: libFuzzer (driver_fuzzer.c), and a unit test that fails each allocation in turn
 * (driver_memory.c). */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"

#include <sys/param.h>

#define SEEDS_MAX 12

struct seed {
    const char *bytes;
    size_t len;
};

#define SEED(literal)                \
    {                                \
        literal, sizeof(literal) - 1 \
    }

struct fuzz_target {
    const char *name;
    /* Negative if the input is refused. Otherwise RESULT says what was made of it. */
    int (*run)(const char *bytes, size_t len, struct buf *result);
    /* The first is one that is accepted. An input that once broke the target belongs here too. */
    struct seed seeds[SEEDS_MAX];
};

/* Each fuzz_GROUP.c has one such table, which ends with { 0 }. */
extern const struct fuzz_target fuzz_targets[];

/* True once the driver has failed an allocation of this run. */
bool memory_is_short(void);
_Noreturn void fuzz_broken(const char *file, int line, const char *condition);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_broken(__FILE__, __LINE__, #condition))

/* For a step that only a lack of memory may fail. */
#define EXPECT(condition)                                    \
    do {                                                     \
        if (!(condition)) {                                  \
            if (!memory_is_short())                          \
                fuzz_broken(__FILE__, __LINE__, #condition); \
            return -ENOMEM;                                  \
        }                                                    \
    } while (0)

static inline bool same_bytes(const struct buf *buf, const void *bytes, size_t len)
{
    return buf->len == len && memcmp(buf_text(buf), bytes, len) == 0;
}

static inline bool same_bufs(const struct buf *one, const struct buf *other)
{
    return same_bytes(one, buf_text(other), other->len);
}

/* A size for the pieces that an input is cut into, which varies with the input. */
static inline size_t piece_size(size_t len)
{
    return 1 + len % 7;
}

/* Passes on a refusal, which has to come with a sentence. */
static inline int explained(int code, const struct error *err)
{
    REQUIRE(code >= 0 || err->text[0]);
    return code;
}
