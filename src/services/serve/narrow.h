/* Turns a client's restrictions into a policy that is narrower than the server's. */
#pragma once

#include "services/serve/config.h"

/* RESTRICTIONS is {"network": false, "deny": ["HOST[:PORT]"], "limits": {"time","memory","pids",
 * "cpus","disk","tokens","cost"}}, each optional. *FILE, a policy, and OPTIONS for `cordon run` can
 * only take away. -EPERM if a value would widen the policy. */
int narrow_policy(const struct serve_config *config, const char *workspace, json_t *restrictions,
                  json_t **file, struct strlist *options, struct error *err);
