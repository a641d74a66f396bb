/* On the wasm tier every command is a module, and what init starts is a runtime. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strlist.h"

/* Makes Wasmer's command line for COMMAND. */
int wasi_under_wasmer(const struct strlist *command, struct strlist *argv, struct error *err);
