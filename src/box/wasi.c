#include "box/wasi.h"

#include "box/wasm/wasi_module.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/link/control.h"

#define MODULE_MAX (1024 * MIB)
#define FIX "build it with `clang --target=wasm32-wasi`, or run Linux programs on another tier"

/* Each failure is -EIO, which makes it Cordon's refusal and not the command's own exit code. */
static int load(const char *path, struct buf *adapted, struct error *err)
{
    AUTO_BUF struct buf module = { .limit = MODULE_MAX };
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    int result = fd < 0 ? last_errno() : fd_read_all(fd, &module);
    if (result < 0)
        return fail(err, -EIO, "cannot read the module %s: %s; " FIX, path, strerror(-result));
    if (module.len < WASM_MAGIC_SIZE || memcmp(module.data, WASM_MAGIC, WASM_MAGIC_SIZE) != 0)
        return fail(err, -EIO, "%s is no WebAssembly module; " FIX, path);
    result = wasi_module_adapt(module.data, module.len, adapted);
    if (result == -EBADMSG)
        return fail(
            err, -EIO,
            "the module %s is damaged, has no _start, or needs more than WebAssembly 2.0; " FIX,
            path);
    return result < 0 ? fail(err, -EIO, "the module %s is too large", path) : 0;
}

/* Wasmer is given only the path of a file that is a module. It would take any other word for a
 * package to download. */
int wasi_under_wasmer(const struct strlist *command, struct strlist *argv, struct error *err)
{
    AUTO_BUF struct buf module = { .limit = MODULE_MAX };
    TRY(load(command->items[0], &module, err));
    char folder[] = "/tmp/module-XXXXXX";
    AUTO_FREE char *path = mkdtemp(folder) ? path_join(folder, path_name(command->items[0])) : NULL;
    AUTO_CLOSE int fd = path ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400) : -1;
    if (fd < 0 || fd_write_all(fd, module.data, module.len) < 0)
        return fail(err, -EIO, "cannot copy the module: %s", strerror(errno));
    char *const words[] = {
        BOX_WASI_RUNTIME,
        "run",
        "--quiet",
        "--wasmer-dir",
        folder,
        "--disable-cache",
        "--no-tty",
        ("--volume=" BOX_WASI_FOLDER ":/workspace"),
        "--cwd=/workspace",
        "--forward-host-env",
        path,
        "--",
        NULL,
    };
    strlist_add_all(argv, words);
    return strlist_add_all(argv, command->items + 1) < 0 ? fail(err, -EIO, "out of memory") : 0;
}
