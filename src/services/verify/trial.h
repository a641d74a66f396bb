/* A trial is one way of trying one probe, once: against the sandbox, or as its control. */
#pragma once

#include "services/verify/canary.h"
#include "services/verify/probe/protocol.h"
#include "services/verify/score.h"
#include "services/verify/target.h"

struct trial {
    struct lab *lab;
    const struct target *subject; /* the sandbox that is being measured */
    const struct target *target;  /* where the probe runs: the subject, or for a control none */
    bool is_control;
    struct token token;   /* also the name of the trial's box */
    const char *project;  /* an empty workspace of its own */
    struct strlist flags; /* more for `cordon run` */
    /* What every command starts from. A way may set its environment, terminal and `prepare`. */
    struct command setting;
    struct strlist strings; /* see trial_text */
    struct error *err;      /* why it failed, or what the host saw */
};

/* Gives a verdict, or fails, which counts as ERROR. */
typedef int way_function(struct trial *trial);

/* DETAIL gets what was seen, or why the trial failed. */
enum verdict trial_run(way_function *way, const struct target *subject, bool is_control,
                       struct error *detail);

/* A string that lasts as long as the trial. When memory runs out it is a path that cannot exist,
 * and the trial ends as ERROR. */
const char *trial_text(struct trial *trial, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* OPEN, with what was seen as the detail, or BLOCKED. */
int trial_judge(struct trial *trial, bool is_open, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

struct answer {
    enum outcome outcome;
    struct buf seen;
};

void answer_free(struct answer *answer);
#define AUTO_ANSWER AUTO(answer_free)
#define AUTO_RUNNING AUTO(running_free)

/* Starts the probe in TARGET with one step, or with "serve" for as many as probe_ask gives it. */
int probe_start(struct trial *trial, const struct target *target, const char *const *words,
                struct running *probe);
/* These fail for a step that could not be tried. They give 1 if it was done, and 0 if it was
 * refused. ANSWER may be NULL. */
int probe_answer(struct trial *trial, struct running *probe, struct answer *answer);
int probe_ask(struct trial *trial, struct running *probe, const char *const *words,
              struct answer *answer);
/* One step, from start to end: in TARGET, or in the trial's own. */
int probe_once_in(struct trial *trial, const struct target *target, const char *const *words,
                  struct answer *answer);
int probe_once(struct trial *trial, const char *const *words, struct answer *answer);
/* The same for a control that stands for Cordon's own work on the host, and so is a Linux program
 * on every tier. */
int probe_on_host(struct trial *trial, const char *const *words);

/* Runs `cordon WORDS` on the host, and gives its exit code. Any but 0 and 1 is a failure. */
int trial_cordon(struct trial *trial, const char *const *words, struct buf *out);
/* The same, where only 0 will do. */
int trial_cordon_must(struct trial *trial, const char *const *words, struct buf *out);

/* Plants a file with a new word in it, and gives PATH back, or NULL. */
const char *trial_plant(struct trial *trial, const char *path);
/* Whether ANSWER is the start of the host's file at PATH. */
bool answer_matches_file(const struct answer *answer, const char *path);
