/* Extracts the few fields that Cordon uses from an OCI image's JSON documents.
 *
 *   KIND      the document           the record
 *   index     a layout's index.json  string digest of the first manifest
 *   manifest  an image's manifest    string digest of the configuration
 *   config    its configuration      string architecture, list of string NAME=VALUE
 *   stored    Cordon's image.json    list of string NAME=VALUE
 *
 * host/image/metadata.c reads the record, and checks every field. */
#pragma once

#include "lib/base/buf.h"

/* Appends the record to OUT. Gives -EBADMSG if TEXT is not JSON, or lacks a required field. */
int document_to_record(const char *kind, const char *text, size_t len, struct buf *out);
