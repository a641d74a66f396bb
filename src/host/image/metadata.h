/* Reads an image's JSON documents without parsing them in this process. The confined cordon-image
 * gets a descriptor for one document, and answers with a record; see confined/image/document.h. The
 * document may have taken that program over, so the record is untrusted too. */
#pragma once

#include "host/state/box.h"

#define IMAGE_VARIABLES_MAX 10000

enum image_document {
    IMAGE_INDEX,
    IMAGE_MANIFEST,
    IMAGE_CONFIG,
    IMAGE_STORED, /* image.json, in which Cordon keeps the variables of an unpacked image */
};

/* Each document sets only its own fields. */
struct image_metadata {
    char digest[IMAGE_ID_MAX + 1]; /* index, manifest: the next document's SHA-256, in hex */
    char architecture[21];         /* config; cut to fit */
    struct strlist variables;      /* config, stored: each is NAME=VALUE */
};

void image_metadata_free(struct image_metadata *metadata);
/* Gives -EBADMSG if the document at PATH is missing or malformed. */
int image_metadata_read(int folder, const char *path, enum image_document kind,
                        struct image_metadata *metadata, struct error *err);
/* Checks and unpacks cordon-image's record. Gives -EMSGSIZE for too many variables. */
int image_metadata_parse(struct reader record, enum image_document kind,
                         struct image_metadata *metadata);
