/* Errors: a negative errno for the caller, and one sentence for the user. The function that finds
 * the fault writes the sentence, and the top of the program prints it, once. */
#pragma once

#include <errno.h>
#include <stdbool.h>

struct error {
    int code;
    char text[1024];
};

/* In the format, %m stands for the text of CODE. ERR may be NULL. */
int error_set(struct error *err, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Puts "CONTEXT: " before the sentence. */
int error_prefix(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Puts "; ADVICE" after the sentence. */
int error_suffix(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Inline, so that the compiler and the analyser know that a failure is negative. */
static inline int error_code(int code)
{
    return code < 0 ? code : -EIO;
}

/* True if the process ran out of descriptors or memory, which says nothing about the file that it
 * was opening. */
static inline bool error_is_shortage(int code)
{
    return code == -EMFILE || code == -ENFILE || code == -ENOMEM;
}

#define fail(err, code, ...) error_code(error_set(err, code, __VA_ARGS__))
#define fail_within(err, ...) error_code(error_prefix(err, __VA_ARGS__))
#define fail_advising(err, ...) error_code(error_suffix(err, __VA_ARGS__))
#define fail_memory(err) fail(err, -ENOMEM, "out of memory")
/* For a stored file whose format version is above ours. WHAT is a format string that names it. */
#define fail_newer(err, what, ...) \
    fail(err, -ENOTSUP, what " is from a newer Cordon; upgrade this one", __VA_ARGS__)
#define last_errno() error_code(-errno)

#define TRY(call)              \
    do {                       \
        int try_code = (call); \
        if (try_code < 0)      \
            return try_code;   \
    } while (0)
