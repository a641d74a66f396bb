/* The modes of cordon-changes that open no file. walk.h has the scan. */
#pragma once

#include "lib/base/buf.h"
#include "lib/changeset/protocol.h"

int binary_hunk_write(void);
/* Answers questions until the input ends. */
int content_check_serve(void);
/* Answers one question. ROOT is the user's tree. */
enum content_answer content_check(int root, enum content_kind kind, const struct buf *first,
                                  const struct buf *second);
