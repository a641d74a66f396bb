/* One container or image, and its findings. A workload starts with the findings of a container that
 * sets nothing. Each setting then adds or clears findings, in the order that its tool uses. */
#pragma once

#include "confined/scan/lookup.h"
#include "confined/scan/rules.h"

struct finding {
    struct finding *next;
    struct place at;
    const char *detail; /* a path or a name, never a secret; may be "" */
};

struct workload {
    struct workload *next;
    struct scan *scan;
    const char *name;
    struct place at;
    enum dialect dialect;
    struct finding *findings[RULE_COUNT];
    /* For NetworkPolicies to select. The namespace is NULL unless this is a Kubernetes pod. */
    const char *namespace;
    const struct node *labels;
};

/* The workload is reported at NODE's line. NULL after an error. */
struct workload *workload_new(struct scan *scan, enum dialect dialect, const char *name,
                              const struct node *node);

/* Adds a finding at NODE's line. */
void workload_flag(struct workload *workload, enum rule_id rule, const struct node *node,
                   const char *detail);
/* Replaces the rule's findings: with one at NODE if BROKEN, else with none. */
void workload_set(struct workload *workload, enum rule_id rule, const struct node *node,
                  bool broken);
/* Adds the findings of a container that sets nothing. */
void workload_assume_defaults(struct workload *workload, const struct node *node);
int workload_score(const struct workload *workload);

/* Settings that mean the same in every format. Each takes a text node. */
void workload_run_as(struct workload *workload, const struct node *user);
void workload_use_runtime(struct workload *workload, const struct node *runtime);
void workload_add_capability(struct workload *workload, const struct node *capability);
void workload_drop_capability(struct workload *workload, const struct node *capability);
void workload_limit_memory(struct workload *workload, const struct node *limit);

/* Grades a mount of the host's path SOURCE at TARGET. (host_path.c) */
void workload_bind(struct workload *workload, const struct node *source, const char *target,
                   bool writable);
/* Grades a variable. A VALUE of NODE_EMPTY means that it comes from outside the file.
 * (secrets.c) */
void workload_set_variable(struct workload *workload, const char *name, const struct node *value);
