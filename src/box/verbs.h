/* What main.c can run besides init: the verbs of a box's `cordon` command, and the layer guard. */
#pragma once

#include "lib/base/error.h"

int verb_request(char **argv);
int verb_propose(char **argv);
int verb_mcp(char **argv);
int verb_files(char **argv);
int verb_filter(char **argv);
int verb_idle(char **argv);
/* Takes a seccomp listener from standard input, and answers it until the box ends. */
int layer_guard_main(void);

/* What `cordon propose` and its MCP tool do. BODY may be NULL. -EINVAL for a bad proposal. */
int propose(const char *title, const char *body, struct error *err);
