/* Turns a file's bytes into text, and its text into documents. A NULL result means an error. */
#pragma once

#include "confined/scan/lookup.h"

/* Decodes UTF-8 or UTF-16 into UTF-8, with no byte-order mark. A NUL is an error. */
const char *source_text(struct scan *scan, const char *file, const char *bytes, size_t len);
/* The list of documents in TEXT, which is JSON or YAML. */
const struct node *source_documents(struct scan *scan, const char *file, const char *text);
/* The part of source_documents that reads JSON. The caller frees DOCUMENTS. (parse_json.c) */
void parse_json(struct scan *scan, const char *file, const char *text, struct node *documents);

/* The path of NAME as seen from the folder of FILE. */
const char *source_beside(struct scan *scan, const char *file, const char *name);
/* The text of PATH. A missing file is an error only if there is a node that NAMED it. */
const char *source_load(struct scan *scan, const char *path, const struct node *named);
