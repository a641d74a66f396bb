/* Rewrites a WASI preview 1 module so that it has a current folder. Wasmer opens that folder as
 * ".", but then opens its own root, which is in memory, and the module's libc uses the one opened
 * last. Mounting the folder as the root loses new files. So the module gets a new entry point,
 * which makes "." the last descriptor and then calls the old entry point. */
#pragma once

#include "lib/base/buf.h"

#define WASM_MAGIC "\0asm\1\0\0\0"
#define WASM_MAGIC_SIZE 8

/* Appends the module to OUT, changed if it needs to be. -EBADMSG if it is malformed, has no entry
 * point, or uses instructions that are not known here. */
int wasi_module_adapt(const void *module, size_t len, struct buf *out);
