/* Reading a secret's value from standard input. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

/* On a terminal it asks for one line, with no echo. VALUE becomes a locked buffer. */
int secret_input_read(const char *name, struct buf *value, struct error *err);
