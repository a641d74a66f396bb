/* What diff, apply and undo share. */
#pragma once

#include "host/apply/apply.h"
#include "host/checkpoint/pending.h"

/* Opens a review, with the box paused meanwhile. */
int cli_review(const struct state *state, const struct box *box, bool with_ignored,
               struct review *review, struct error *err);
/* Says the lines that blocker_add made, up to a hundred. */
void say_paths(const struct strlist *lines);
/* Says a refusal and the files behind it, and gives the exit code. */
int say_refusal(const struct error *err, const struct apply_outcome *outcome);
const char *plural(size_t count);

/* Pages branch_log, and gives 1 if there is any commit. If IS_WHOLE, they then count as shown. */
int page_commits(struct review *review, const struct strlist *arguments, bool is_whole,
                 struct error *err);

/* Gives one of CHOICES. An empty answer is "n", and the end of input is giving up. */
int ask(const char *question, const char *choices, struct error *err);
/* Asks about each hazard, or with EVERY_FILE about each change, and adds the answers to OPTIONS.
 * DIGEST receives the digest of the changes that were asked about. -ECANCELED if the user gives up.
 */
int ask_about_changes(const struct state *state, const struct box *box, bool every_file,
                      struct apply_options *options, struct digest *digest, struct error *err);
/* As ask_about_changes, for the hazards in a branch's commits. */
int ask_about_commits(const struct strmap *hazards, struct apply_options *options,
                      struct error *err);
