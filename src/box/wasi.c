#include "box/wasi.h"

#include "lib/base/child.h"
#include "lib/base/path.h"
#include "lib/link/control.h"

/* Each failure is -EIO, so that the exit code is Cordon's refusal and not the command's own. */
static int rewrite_module(char *module, struct buf *copy_path, struct error *err)
{
    const struct spawn how = { BOX_WASM_REWRITER, (char *const[]){ "cordon-wasm", module, NULL } };
    int code = child_run(&how, copy_path, 0, err);
    if (code == EXIT_FAILURE && copy_path->len > 0)
        return fail(err, -EIO, "%s", copy_path->data);
    if (code > 0)
        return fail(err, -EIO, "cannot read the module %s: cordon-wasm ended with %d", module,
                    code);
    return code < 0 ? -EIO : 0;
}

/* Wasmer must get only the path of a checked module: it would treat any other argument as a package
 * to download. */
int wasi_under_wasmer(struct strlist *argv, struct error *err)
{
    AUTO_STRLIST struct strlist command = *argv;
    *argv = (struct strlist){ 0 };
    AUTO_BUF struct buf path = { 0 };
    TRY(rewrite_module(command.items[0], &path, err));
    AUTO_FREE char *folder = path_parent(buf_text(&path));
    strlist_add_all(
        argv, (char *const[]){ BOX_WASI_RUNTIME, "run", "--quiet", "--wasmer-dir", folder, NULL });
    strlist_add_all(argv, (char *const[]){ "--disable-cache", "--no-tty", NULL });
    strlist_add(argv, "--volume=" BOX_WASI_FOLDER ":/workspace");
    strlist_add_all(
        argv, (char *const[]){ "--cwd=/workspace", "--forward-host-env", path.data, "--", NULL });
    return !folder || strlist_add_all(argv, command.items + 1) < 0
               ? fail(err, -EIO, "out of memory")
               : 0;
}
