/* What Cordon adds to Jansson. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/strlist.h"

#include <jansson.h>

#define JSON_FILE_LIMIT (512 * MIB)

#define AUTO_JSON json_auto_t

/* A string from bytes that may not be UTF-8: each bad byte becomes the four characters \xNN.
 * NULL gives JSON's null. */
json_t *json_lossy(const char *bytes);
/* As json_lossy, for bytes that may include NUL. */
json_t *json_lossy_bytes(const struct buf *bytes);
json_t *json_from_strlist(const struct strlist *list);
/* -EINVAL unless ARRAY is NULL or holds only strings. */
int json_to_strlist(const json_t *array, struct strlist *list);
/* The field KEY of OBJECT. If the field is missing or of another type, these give NULL, "", 0,
 * OTHERWISE and false, in this order. */
const char *json_text_at(const json_t *object, const char *key);
const char *json_text_or_empty(const json_t *object, const char *key);
json_int_t json_int_at(const json_t *object, const char *key);
json_int_t json_int_or(const json_t *object, const char *key, json_int_t otherwise);
bool json_true_at(const json_t *object, const char *key);

/* Prints one line on standard output, in ASCII, so that it is safe on a terminal. */
int json_print(const json_t *value, struct error *err);
int json_append_to(struct buf *out, const json_t *value);
/* -ENOENT if the file is not there. */
int json_read_file(int dir, const char *name, json_t **value, struct error *err);
int json_write_file(int dir, const char *name, const json_t *value, enum durability how,
                    struct error *err);
