/* Finds an object's members as any server might. Go's parser ignores letter case, and Google's
 * takes both snake_case and camelCase, so keys are compared in a folded form. */
#pragma once

#include "lib/base/json.h"

/* In lower case, and without '_' and '-'. A key is cut off at a length that no API's field has. */
struct folded_key {
    char text[96];
    size_t len;
};

void key_fold(const char *key, struct folded_key *folded);
/* Whether the two are the same once they are folded. */
bool key_is(const char *key, const char *name);

/* Fails if two keys of OBJECT fold to NAME. */
int member_check_single(json_t *object, const char *name, struct error *err);
/* Sets *VALUE to the member NAME, or to NULL if that is missing or null, or if OBJECT is none.
 * Fails if NAME is there in another spelling, which some servers read and others pass over. */
int member_find(json_t *object, const char *name, json_t **value, struct error *err);
/* NULL unless VALUE is a string without NUL. */
const char *member_text(const json_t *value);
