/* A client's wishes for less than the server's policy grants. */
#pragma once

#include "services/serve/config.h"

/* WISHES is {"network": false, "deny": ["HOST[:PORT]"], "limits": {"time","memory","pids","disk"}},
 * each optional. *FILE, a policy, and OPTIONS for `cordon run` can only take away. -EPERM for a
 * wish that would widen the policy. */
int narrow_policy(const struct offer *offer, const char *workspace, json_t *wishes, json_t **file,
                  struct strlist *options, struct error *err);
