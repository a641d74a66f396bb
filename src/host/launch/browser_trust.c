/* Chromium reads no variable or file of CA certificates. It does load the PKCS #11 modules that are
 * listed in the user's NSS folder, so the box gets one that holds its CA (box/trust/). */
#include "host/launch/root.h"
#include "lib/base/copy.h"
#include "lib/base/fd.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"

#define MODULE "cordon-trust.so"
#define MODULE_IN_BOX "/run/" MODULE
#define MODULE_LIST "library=" MODULE_IN_BOX "\nname=Cordon\n\n"

/* HOME is the box's to change, so whatever is there already stays, and a failure is no error. */
static void list_module(const struct box *box)
{
    char path[] = HOME_FOLDER "/.pki/nssdb/pkcs11.txt";
    if (make_owned_parents(box->fd, path, box->uid) < 0)
        return;
    AUTO_CLOSE int list = create_beneath(box->fd, path, O_WRONLY | O_EXCL, 0600);
    if (list >= 0 && chown_if_root(list, "", box->uid) == 0)
        fd_write_all(list, MODULE_LIST, strlen(MODULE_LIST));
}

int root_describe_browser_trust(const struct box *box, struct root_plan *plan, struct error *err)
{
    AUTO_FREE char *path = installed_path(MODULE, err);
    AUTO_CLOSE int module = path ? open(path, O_PATH | O_CLOEXEC) : -1;
    if (module < 0)
        return fail(err, -errno, "cannot open " MODULE " beside cordon: %m; reinstall Cordon");
    list_module(box);
    return root_plan_mount(plan, ENTRY_SYSTEM, MODULE_IN_BOX, module, err);
}
