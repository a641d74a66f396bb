/* The rules that `cordon init` writes for a Go project. The go profile asks about a module host
 * that it does not know, so these allow the ones that the project already uses. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/strlist.h"

struct go_project {
    struct strlist hosts;
    struct strlist folders; /* of its modules, from the workspace */
};

void go_project_free(struct go_project *project);
/* Adds what a go.mod, go.sum or go.work names. TEXT may be NULL, and is cut into pieces. */
void go_project_read(char *text, struct go_project *project);

/* Appends the rules to LINES, as items of network.rules. */
int go_rules_write(const char *workspace, struct buf *lines);
