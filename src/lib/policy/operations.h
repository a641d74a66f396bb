/* The paths that each model protocol knows. */
#pragma once

#include "lib/policy/policy.h"

enum operation_kind {
    OPERATION_UNKNOWN,
    OPERATION_LISTS,     /* a GET with no body that only describes models */
    OPERATION_POSTS,     /* a POST, whose body the inspector reads */
    OPERATION_CONVERSES, /* the same, or a WebSocket, each message of which it reads */
};

/* Its path ends with SUFFIX or, if it has a FOLDER, with FOLDER, a model's name and SUFFIX. */
struct operation {
    enum protocol protocol;
    enum operation_kind kind;
    const char *folder;
    const char *suffix;
    bool only_counts; /* it counts a request's tokens, which costs nothing */
};

/* PATH has no query. It may have a gateway's prefix, but must be spelled in the plain way. NULL if
 * it is unknown. */
const struct operation *operation_find(enum protocol protocol, const char *path);
enum operation_kind operation_kind_of(enum protocol protocol, const char *path);
/* The model's name in PATH, still percent-encoded, and its length in *LEN. NULL if OPERATION has no
 * folder, or is not PATH's. */
const char *operation_model(const struct operation *operation, const char *path, size_t *len);
/* True if some server could take PATH for one that takes a body, however it is spelled. */
bool operation_resembles(enum protocol protocol, const char *path);
/* True if a rule's PATTERN matches a path that takes a body, where the provider itself has it. */
bool operation_is_matched(enum protocol protocol, const char *pattern);
