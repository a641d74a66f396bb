/* What a process that has measured a box's disk or memory writes to the monitor. */
#pragma once

#include <stdint.h>

struct usage {
    int64_t result; /* 0, or a negative errno */
    uint64_t bytes;
};
