/* The commands at the start of a git push, so that a person can see what it would update. */
#pragma once

#include "lib/base/strlist.h"

#define GIT_PUSH_HEADER_MAX (96 * KIB)

/* Adds each command's ref, as "delete:REF" for a deletion. -EAGAIN if the commands have not all
 * arrived yet, or -EBADMSG. */
int git_push_refs(const char *bytes, size_t len, struct strlist *refs);

/* What a person is shown in place of refs that cannot be read. */
#define UNREADABLE_REFS "UNREADABLE-REFS"
