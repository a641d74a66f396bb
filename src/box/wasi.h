/* On the wasm tier every command is a module, and what init starts is a runtime. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strlist.h"

/* Has cordon-wasm rewrite ARGV's module, and replaces ARGV by the command that runs the copy. */
int wasi_under_wasmer(struct strlist *argv, struct error *err);
