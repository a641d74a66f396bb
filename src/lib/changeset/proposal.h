/* What a box says of its work, with `cordon propose`. It is a file in the box's home folder: the
 * title on the first line, and then the body. Nothing here touches the file system. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

#define PROPOSAL_FILE ".cordon-proposal"
#define PROPOSAL_TITLE_MAX 256
#define PROPOSAL_BODY_MAX (60 * KIB)
#define PROPOSAL_FILE_MAX (PROPOSAL_TITLE_MAX + PROPOSAL_BODY_MAX + 1)

/* Both are escaped as for a terminal, so what is shown is what is sent. NULL if there is none. */
struct proposal {
    char *title;
    char *body;
};

void proposal_free(struct proposal *proposal);
/* -EINVAL if the title is empty, or either part is past its limit once it is escaped. */
int proposal_parse(const char *bytes, size_t len, struct proposal *proposal, struct error *err);
/* Appends the proposal as a commit's message, in which git finds no trailer. */
int proposal_put_message(const struct proposal *proposal, struct buf *out);
