/* What `cordon doctor` finds out about the machine. */
#pragma once

#include "lib/base/error.h"

#include <stddef.h>

enum health {
    HEALTH_GOOD,
    HEALTH_NOTE,    /* boxes run, but something is worth knowing */
    HEALTH_BLOCKER, /* no box can run */
};

struct finding {
    enum health health;
    char detail[1024];
    char fix[1536]; /* or "" */
};

struct host_check {
    const char *id;
    void (*run)(struct finding *finding);
};

#define HOST_CHECK_COUNT 8

extern const struct host_check host_checks[HOST_CHECK_COUNT];

void finding_set(struct finding *finding, enum health health, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void finding_fix(struct finding *finding, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
