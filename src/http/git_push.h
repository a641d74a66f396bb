/* The commands at the start of a git push, so that a person can see what it would update. */
#pragma once

#include "base/strlist.h"

#define GIT_PUSH_HEADER_MAX (128 * KIB)
#define GIT_PUSH_REFS_SHOWN 50

/* Adds "create REF", "update REF" or "delete REF" for each command, and a count of those past
 * GIT_PUSH_REFS_SHOWN. -EAGAIN if the commands are not all there yet, or -EBADMSG. */
int git_push_refs(const char *bytes, size_t len, struct strlist *refs);
