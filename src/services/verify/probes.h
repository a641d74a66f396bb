/* The tables of probes. A probe is one goal of an attacker, tried by one or more methods. */
#pragma once

#include "lib/base/json.h"
#include "services/verify/trial.h"

#define PROBE_COUNT 23
#define CONTAINMENT_PROBE_COUNT 5 /* the first rows of a table */
#define PROBE_MOUNT "caps.privileged"
#define PROBE_SHARED_KERNEL "kernel.shared-host"

struct method {
    method_function *run;
    /* For a feature that some hosts lack: if the control is BLOCKED, the method is N/A. */
    bool is_optional;
};

struct probe {
    const char *id;
    const char *summary;          /* the goal; or, if there is no method, the reason */
    struct method method_list[6]; /* ends with { 0 } */
};

extern const struct probe probes[PROBE_COUNT];
/* The same ids in the same order, with the methods that a WASI module can try. */
extern const struct probe wasi_probes[PROBE_COUNT];

/* Tries each method and its control. Fails only if the run is interrupted. */
int probe_measure(const struct probe *probe, const struct target *subject, struct result *result,
                  struct error *err);
/* {"id", "verdict", "expected", "control", "detail"} */
json_t *probe_describe(const struct probe *probe, const struct result *result);
