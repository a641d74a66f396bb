/* On the wasm tier every command is a module, and what init starts is a runtime. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strlist.h"

/* Has cordon-wasm rewrite COMMAND's module, and makes the command line that runs the copy. */
int wasi_under_wasmer(const struct strlist *command, struct strlist *argv, struct error *err);
