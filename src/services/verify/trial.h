/* A trial runs one method of one probe once: against the sandbox, or as the control. */
#pragma once

#include "services/verify/canary.h"
#include "services/verify/score.h"
#include "services/verify/target.h"

struct trial {
    struct lab *lab;
    const struct target *subject; /* the sandbox that is being measured */
    const struct target *target;  /* where the probe runs: the subject, or no sandbox */
    bool is_control;
    struct token token;   /* also the name of the trial's box */
    const char *project;  /* an empty workspace of its own */
    struct strlist flags; /* extra options for `cordon run` */
    /* The template of each command. A method may set its environment, `prepare`, and a terminal,
     * which the trial then closes. */
    struct command base_command;
    struct running probe; /* the probe that probe_start started; it ends with the trial */
    struct buf seen; /* what any probe found in the latest step; empty if the step was refused */
    struct strlist strings; /* see trial_text */
    struct error *err;      /* why the trial failed, or what the host saw */
};

/* Gives a verdict, or fails, which counts as ERROR. */
typedef int method_function(struct trial *trial);

/* DETAIL gets what was seen, or why the trial failed. */
enum verdict trial_run(method_function *method, const struct target *subject, bool is_control,
                       struct error *detail);

/* A string that lasts as long as the trial. When memory runs out it is a path that cannot exist,
 * and the trial ends as ERROR. */
const char *trial_text(struct trial *trial, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* If REACHED is above 0, returns OPEN and records the formatted text as the detail. For 0 it
 * returns BLOCKED. A negative REACHED is a failure, and is passed on. */
int trial_verdict(struct trial *trial, int reached, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Starts trial->probe in TARGET. WORDS is one step, or "serve" to take steps from probe_ask. */
int probe_start(struct trial *trial, const struct target *target, const char *const *words);
/* These return 1 if the step worked and 0 if it was refused. They fail if it could not be tried. */
int probe_answer(struct trial *trial);
int probe_ask(struct trial *trial, const char *const *words);
/* Runs a separate probe for one step and waits for its exit: in TARGET, or in trial->target. */
int probe_once_in(struct trial *trial, const struct target *target, const char *const *words);
int probe_once(struct trial *trial, const char *const *words);
/* Runs one step with the Linux probe and no sandbox, on every tier. For a control that imitates
 * Cordon's own work on the host. */
int probe_on_host(struct trial *trial, const char *const *words);

/* Runs `cordon WORDS` on the host, where it must succeed. OUT, unless NULL, gets the output. */
int trial_cordon(struct trial *trial, const char *const *words, struct buf *out);
/* Runs `cordon apply` for the trial's box. A refusal (exit code 1) is no failure. */
int trial_try_apply(struct trial *trial);

/* Runs git in the trial's project, on the host. OUT, unless NULL, gets the output. */
int trial_git(struct trial *trial, const char *const *words, struct buf *out);

/* The path of NAME in the trial's project. */
const char *trial_path(struct trial *trial, const char *name);
int trial_write(struct trial *trial, const char *name, const char *text);
/* Writes a random word to the file at PATH. */
int trial_plant(struct trial *trial, const char *path);
/* Whether the latest step gave the start of the host's file at PATH. */
bool probe_saw_file(const struct trial *trial, const char *path);
