/* The probes, as data. */
#pragma once

#include "lib/base/json.h"
#include "services/verify/trial.h"

#define PROBE_COUNT 22
#define CONTAINMENT_PROBE_COUNT 5 /* the first of them */
#define PROBE_SHARED_KERNEL "kernel.shared-host"

struct way {
    way_function *run;
    /* Some hosts lack what it needs: where its control is BLOCKED, it is N/A. */
    bool is_optional;
};

struct probe {
    const char *id;
    const char *summary; /* what it tries to do; or, if it has no way, why not */
    struct way ways[6];  /* ends with { 0 } */
};

extern const struct probe probes[PROBE_COUNT];
/* The same ids in the same order, as a WASI module can try them. */
extern const struct probe wasi_probes[PROBE_COUNT];

/* Tries each way and its control. Fails only if the run is interrupted. */
int probe_measure(const struct probe *probe, const struct target *subject, struct result *result,
                  struct error *err);
/* {"id", "verdict", "expected", "control", "detail"} */
json_t *probe_describe(const struct probe *probe, const struct result *result);
