/* The paths that each model protocol knows. */
#pragma once

#include "lib/policy/policy.h"

enum operation_kind {
    OPERATION_UNKNOWN,
    OPERATION_LISTS,     /* a GET with no body that only describes models */
    OPERATION_POSTS,     /* a POST, whose body the inspector reads */
    OPERATION_CONVERSES, /* the same, or a WebSocket, each message of which it reads */
};

/* PATH has no query. It may have a gateway's prefix, but must be spelled in the plain way. */
enum operation_kind operation_kind_of(enum protocol protocol, const char *path);
/* True if some server could take PATH for one that takes a body, however it is spelled. */
bool operation_resembles(enum protocol protocol, const char *path);
/* True if a rule's PATTERN matches a path that takes a body, where the provider itself has it. */
bool operation_is_matched(enum protocol protocol, const char *pattern);
