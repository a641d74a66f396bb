/* Checks a JSON object's fields against a table, so that later code can rely on their types. */
#pragma once

#include "lib/base/json.h"

enum field_kind {
    FIELD_TEXT,
    FIELD_FLAG,
    FIELD_COUNT, /* a whole number from 0 to 2^31 - 1 */
    FIELD_TEXTS,
    FIELD_TEXT_MAP,
    FIELD_VARIABLES, /* a map whose keys can name environment variables */
    FIELD_OBJECT,
};

/* A table ends with { 0 }. */
struct field {
    const char *name;
    enum field_kind kind;
    bool required;
};

/* OBJECT may be NULL, for an empty one. Fields that are null are removed. A missing or mistyped
 * field gives -EINVAL. fields_check also refuses a field that the table lacks. */
int fields_check(json_t *object, const struct field *fields, struct error *err);
int fields_check_known(json_t *object, const struct field *fields, struct error *err);
