/* From a file's bytes to its text and its documents. Each function gives NULL on a fault. */
#pragma once

#include "confined/scan/lookup.h"

/* UTF-8 with no byte order mark and no NUL, from that or from UTF-16. */
const char *source_text(struct scan *scan, const char *file, const char *bytes, size_t len);
/* The list of documents in TEXT, be it JSON or YAML. */
const struct node *source_documents(struct scan *scan, const char *file, const char *text);
/* Its reader for JSON, which may have comments and trailing commas. The caller frees DOCUMENTS. */
void parse_json(struct scan *scan, const char *file, const char *text, struct node *documents);

/* The path of NAME as seen from the folder of FILE. */
const char *source_beside(struct scan *scan, const char *file, const char *name);
/* The text of PATH. That it is missing is a fault only if a line NAMED it. */
const char *source_load(struct scan *scan, const char *path, const struct node *named);
