#include "cli/find_log.h"

#include "cli/find_box.h"
#include "host/snapshot/workspace.h"
#include "lib/base/text.h"
#include "lib/base/work_tree.h"

/* After `run --rm`, the user means the removed box's log, unless an older box has been used since.
 */
static bool find_newer_removed(const struct state *state, const struct box *box,
                               struct audit_owner *owner)
{
    AUTO(box_close) struct box newer = BOX_INIT;
    return !box_is_running(box) && audit_find(state, NULL, box->workspace, owner, NULL) == 0 &&
           audit_written_at(state, owner->id) > audit_written_at(state, box->id) &&
           box_find(state, owner->id, &newer, NULL) == -ENOENT;
}

int cli_find_log(const struct state *state, const struct strlist *operands, struct box *box,
                 struct audit_owner *owner, struct error *err)
{
    int result = cli_find_box(state, operands, box, err);
    if (result == 0 && operands->count == 0 && find_newer_removed(state, box, owner)) {
        box_close(box);
        return 0;
    }
    if (result == 0) {
        text_copy(owner->id, sizeof owner->id, box->id);
        return text_copy(owner->name, sizeof owner->name, box->name);
    }
    if (result != -ENOENT)
        return result;
    if (operands->count > 0)
        return audit_find(state, operands->items[0], NULL, owner, err);
    AUTO_FREE char *root = NULL;
    TRY(workspace_locate(&root, err));
    return audit_find(state, NULL, root, owner, err);
}
