/* `cordon matrix`: the containment probes, across sandboxes. */
#pragma once

#include "host/tiers/tier.h"
#include "services/verify/probes.h"

/* The container engine and its image, which the container rows share. */
struct containers {
    const char *asked_for;  /* --engine, or NULL */
    struct strlist program; /* the engine and its global options; empty until it is ready */
    char version[64];
    char image[64];
    bool is_podman;
    bool outside;
    struct error failure; /* why the engine cannot be used, once known */
};

struct matrix {
    /* From the command line. */
    struct strlist targets, wraps;
    const char *out;
    bool emulates, self_test, as_json;

    struct lab lab;
    struct policy policy; /* the user's, for its engines */
    struct containers containers;
    struct row *rows;
    size_t count;
};

/* Makes the row's target, or says why it cannot be measured. */
typedef int row_opener(struct matrix *matrix, struct row *row, struct target *target,
                       struct error *err);

struct row {
    char key[64];
    char label[96];
    row_opener *open;     /* NULL for a "sourced" row, which is quoted and not measured */
    const char *expected; /* a letter for each probe, B for BLOCKED or O for OPEN; or NULL */
    const char *note;     /* for a sourced row: the published claim and its address */
    bool is_hardened;     /* for a container */
    const struct tier *tier;
    const char *wrap; /* the user's command */

    bool was_asked_for;
    bool was_measured;
    char setup[1024];     /* how the target was run */
    struct error failure; /* why the row was not measured */
    struct result results[CONTAINMENT_PROBE_COUNT];
};

/* matrix_targets.c */
row_opener open_no_sandbox, open_bubblewrap, open_tier, open_wrap;
/* Records VERSION and the target's command as the row's setup. */
void row_note_setup(struct row *row, const char *version, const struct target *target);

/* matrix_containers.c */
row_opener open_container, open_gvisor_container;
void containers_close(struct containers *containers, const struct lab *lab);

/* matrix_report.c */
json_t *matrix_to_json(const struct matrix *matrix);
int matrix_to_markdown(const struct matrix *matrix, struct buf *out);
int matrix_to_text(const struct matrix *matrix, struct buf *out);
int matrix_to_methodology(const struct matrix *matrix, struct buf *out);
