#include "lib/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int error_set(struct error *err, int code, const char *format, ...)
{
    if (!err)
        return code;
    /* Formatted in a copy, because an argument may be the sentence that is being replaced. */
    char text[sizeof err->text];
    va_list args;
    va_start(args, format);
    errno = -code;
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    memcpy(err->text, text, sizeof text);
    err->code = error_code(code);
    return code;
}

int error_prefix(struct error *err, const char *format, ...)
{
    if (!err)
        return -EIO;
    char context[sizeof err->text];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    return error_set(err, err->code, "%s: %s", context, err->text);
}

int error_suffix(struct error *err, const char *format, ...)
{
    if (!err)
        return -EIO;
    char advice[sizeof err->text];
    va_list args;
    va_start(args, format);
    vsnprintf(advice, sizeof advice, format, args);
    va_end(args);
    return error_set(err, err->code, "%s; %s", err->text, advice);
}
