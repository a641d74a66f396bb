/* The hooks that the sanitizers' runtimes look for. Only a sanitizer build links this file. */
#include "lib/base/sanitizer.h"

#include "lib/base/fd.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

const char *__asan_default_options(void);
const char *__ubsan_default_options(void);
int __lsan_is_turned_off(void);
void __ubsan_on_report(void);

void __asan_set_error_report_callback(void (*callback)(const char *report));
void __ubsan_get_current_report_data(const char **kind, const char **message, const char **file,
                                     unsigned *line, unsigned *column, char **address);

/* Some tests preload a library of their own. */
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

const char *__ubsan_default_options(void)
{
    return "halt_on_error=1:print_stacktrace=1";
}

/* The search for leaks traces its own process, which Cordon's programs forbid. */
int __lsan_is_turned_off(void)
{
    return strncmp(program_invocation_short_name, "cordon", strlen("cordon")) == 0;
}

static void write_report(const char *report)
{
    /* Not dprintf, which calls lseek: the gate's filter forbids that. */
    const char *const parts[] = { program_invocation_short_name, ": ", report, "\n" };
    for (size_t i = 0; i < COUNT(parts); i++)
        fd_write_all(SANITIZER_REPORT_FD, parts[i], strlen(parts[i]));
}

void __ubsan_on_report(void)
{
    const char *kind, *message, *file;
    unsigned line, column;
    char *address, report[512];
    __ubsan_get_current_report_data(&kind, &message, &file, &line, &column, &address);
    snprintf(report, sizeof report, "%s:%u: %s", file, line, message);
    write_report(report);
}

__attribute__((constructor)) static void set_report_callback(void)
{
    __asan_set_error_report_callback(write_report);
}
