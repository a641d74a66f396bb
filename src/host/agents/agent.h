/* Carries out a profile's `agent` section on the host. */
#pragma once

#include "host/state/box.h"
#include "lib/policy/policy.h"

/* What a box needs of the host to run the profiles' programs. */
struct lent_programs {
    struct strlist read; /* to lend read-only, with links resolved */
    struct strmap links; /* each program's name, and the path that it should lead to */
};

void lent_programs_free(struct lent_programs *lent);

/* Finds each program, and its runtime, in the user's PATH. This is done at every start and never
 * stored, because an agent's path changes when it updates. A missing program is an error only if it
 * is COMMAND, the first word of what the box will run. */
int agent_find_programs(const struct policy *policy, const char *workspace, const char *command,
                        struct lent_programs *lent, struct error *err);

/* Fills the HOME of a box that has never run. */
int agent_fill_home(const struct state *state, const struct box *box, const struct policy *policy,
                    struct error *err);
/* For a restart. Adds the paths that the STORED policy lacks. If the policy's MCP servers are not
 * those that the box's settings were last given, writes those settings afresh. */
int agent_update_home(const struct state *state, const struct box *box, const struct policy *stored,
                      const struct policy *policy, struct error *err);

/* True if PROGRAM starts the policy's command. */
bool agent_is_program(const struct policy *policy, const char *program);
/* FOLDER is a path inside the box, or NULL for the top of the workspace. */
int agent_note_folder(const struct box *box, const char *folder, struct error *err);
int agent_last_folder(const struct box *box, char **folder, struct error *err);
