/* cordon-wasm MODULE: writes the copy of a WebAssembly module that Wasmer will run, and prints the
 * copy's path. On a failure it prints the reason instead, and exits 1. The module is hostile, so
 * only a box's init starts this program (box/wasi.c), and only on the wasm tier. */
#include "box/wasm/wasi_module.h"
#include "lib/base/fd.h"
#include "lib/base/options.h"
#include "lib/base/path.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define MODULE_MAX (1024 * MIB)
#define FIX "build it with `clang --target=wasm32-wasi`, or run Linux programs on another tier"

static int load(const char *path, struct buf *adapted, struct error *err)
{
    AUTO_BUF struct buf module = { .limit = MODULE_MAX };
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    int result = fd < 0 ? last_errno() : fd_read_all(fd, &module);
    if (result < 0)
        return fail(err, result, "cannot read the module %s: %m; " FIX, path);
    if (module.len < WASM_MAGIC_SIZE || memcmp(module.data, WASM_MAGIC, WASM_MAGIC_SIZE) != 0)
        return fail(err, -EBADMSG, "%s is no WebAssembly module; " FIX, path);
    result = wasi_module_adapt(module.data, module.len, adapted);
    if (result == -EBADMSG)
        return fail(
            err, result,
            "the module %s is damaged, has no _start, or needs more than WebAssembly 2.0; " FIX,
            path);
    return result < 0 ? fail(err, result, "the module %s is too large", path) : 0;
}

static int write_copy(const char *path, char **copy, struct error *err)
{
    AUTO_BUF struct buf module = { .limit = MODULE_MAX };
    TRY(load(path, &module, err));
    char folder[] = "/tmp/module-XXXXXX";
    *copy = mkdtemp(folder) ? path_join(folder, path_name(path)) : NULL;
    AUTO_CLOSE int fd = *copy ? open(*copy, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400) : -1;
    if (fd < 0 || fd_write_all(fd, module.data, module.len) < 0)
        return fail(err, -errno, "cannot copy the module: %m");
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 2 || getppid() != 1) {
        fputs("cordon-wasm runs only inside a box; use `cordon run --tier wasm`\n", stderr);
        return EXIT_USAGE;
    }
    AUTO_FREE char *copy = NULL;
    struct error err;
    int result = write_copy(argv[1], &copy, &err);
    return fputs(result < 0 ? err.text : copy, stdout) < 0 || fflush(stdout) != 0 || result < 0;
}
