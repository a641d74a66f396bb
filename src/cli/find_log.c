#include "cli/find_log.h"

#include "base/text.h"
#include "cli/find_box.h"
#include "workspace/workspace.h"

int cli_find_log(const struct state *state, const struct strlist *operands, struct box *box,
                 struct audit_owner *owner, struct error *err)
{
    int result = cli_find_box(state, operands, box, err);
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
