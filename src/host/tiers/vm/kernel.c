#include "host/tiers/vm/kernel.h"

#include "lib/base/file.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "lib/link/guest.h"

#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>

#define PREFIX "vmlinuz-"
#define FIX                                                                                       \
    "run `scripts/setup --all-tiers`, or unpack Debian's linux-image-*-cloud-amd64 and name its " \
    "boot/vmlinuz-VERSION under `engines: {kernel: PATH}`"

static void find_newest(const char *folder, struct engine *kernel)
{
    AUTO_CLOSE int fd = open(folder, O_PATH | O_CLOEXEC);
    AUTO_STRLIST struct strlist names = { 0 };
    folder_list(fd, &names);
    for (size_t i = 0; i < names.count; i++)
        if (fnmatch(PREFIX "*-cloud-amd64", names.items[i], 0) == 0 &&
            strverscmp(names.items[i], path_name(kernel->path)) > 0)
            snprintf(kernel->path, sizeof kernel->path, "%s/%s", folder, names.items[i]);
}

int kernel_find(const struct policy *policy, struct engine *kernel, struct error *err)
{
    *kernel = (struct engine){ 0 };
    AUTO_FREE char *bundled = installed_path("kernel/boot", err);
    if (!bundled)
        return error_code(err->code);
    const char *named = policy ? strmap_get(&policy->engines, "kernel") : NULL;
    if (named)
        text_copy(kernel->path, sizeof kernel->path, named);
    else
        find_newest(bundled, kernel);
    if (!kernel->path[0])
        find_newest("/boot", kernel);
    if (!kernel->path[0])
        return fail(err, -ENOENT, "there is no kernel for a virtual machine; " FIX);
    const char *version = text_after(path_name(kernel->path), PREFIX);
    if (access(kernel->path, R_OK) < 0 || !version)
        return fail(err, version ? -errno : -EINVAL, "cannot use the kernel %s: %m; " FIX,
                    kernel->path);
    return text_copy(kernel->version, sizeof kernel->version, version);
}

static void pad(struct buf *out)
{
    buf_add(out, "\0\0\0", -out->len % 4);
}

/* Appends a file in cpio's "newc" format, the only archive format that the kernel reads. */
static void add_file(struct buf *out, const char *name, const struct buf *content)
{
    const size_t fields[13] = {
        [1] = S_IFREG | 0700, [4] = 1, [6] = content->len, [11] = strlen(name) + 1
    };
    buf_add_text(out, "070701");
    for (size_t i = 0; i < COUNT(fields); i++)
        buf_printf(out, "%08zx", fields[i]);
    buf_add(out, name, strlen(name) + 1);
    pad(out);
    buf_add(out, buf_text(content), content->len);
    pad(out);
}

/* A compressed module is passed on as it is, for the guest's kernel to unpack. */
static int read_module_file(const struct engine *kernel, const char *name, struct buf *out)
{
    static const char *const folders[] = { "lib", "usr/lib" };
    static const char *const endings[] = { "", ".xz" };
    AUTO_FREE char *boot = path_parent(kernel->path);
    int result = boot ? -ENOENT : -ENOMEM;
    for (size_t i = 0; i < COUNT(folders); i++)
        for (size_t j = 0; j < COUNT(endings) && result == -ENOENT; j++) {
            AUTO_FREE char *path = text_format("%s/../%s/modules/%s/%s%s", boot, folders[i],
                                               kernel->version, name, endings[j]);
            result = path ? file_read(AT_FDCWD, path, out) : -ENOMEM;
        }
    return result;
}

static int add_modules(const struct engine *kernel, const char *const *modules, struct buf *out,
                       struct error *err)
{
    AUTO_BUF struct buf built_in = { 0 };
    read_module_file(kernel, "modules.builtin", &built_in);
    for (size_t count = 0; *modules; modules++) {
        if (strstr(buf_text(&built_in), *modules))
            continue;
        AUTO_BUF struct buf module = { 0 };
        int result = read_module_file(kernel, *modules, &module);
        if (result < 0)
            return fail(err, result, "cannot read the module %s of the kernel %s: %m; " FIX,
                        *modules, kernel->path);
        char name[32];
        snprintf(name, sizeof name, GUEST_MODULE_PATH, count++);
        add_file(out, name, &module);
    }
    return 0;
}

int kernel_make_initramfs(const struct engine *kernel, const char *const *modules,
                          const struct buf *plan, struct buf *out, struct error *err)
{
    AUTO_FREE char *path = installed_path("cordon-init", err);
    AUTO_BUF struct buf init = { 0 };
    int result = path ? file_read(AT_FDCWD, path, &init) : -ENOMEM;
    if (result < 0)
        return fail(err, result, "cannot read cordon-init beside cordon: %m; reinstall Cordon");
    add_file(out, "init", &init);
    add_file(out, GUEST_PLAN_PATH, plan);
    TRY(add_modules(kernel, modules, out, err));
    add_file(out, "TRAILER!!!", &(struct buf){ 0 });
    return out->failed || plan->failed ? fail_memory(err) : 0;
}
