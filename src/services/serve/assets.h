/* The console and the OpenAPI document, which scripts/embed turns into C at build time. */
#pragma once

#include <stddef.h>

/* The table ends with { 0 }. */
struct asset {
    const char *name;
    const char *bytes;
    size_t len;
};

extern const struct asset assets[];
