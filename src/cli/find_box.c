#include "cli/find_box.h"

#include "workspace/workspace.h"

int cli_find_box(const struct state *state, const struct strlist *operands, struct box *box,
                 struct error *err)
{
    if (operands->count > 0)
        return box_find(state, operands->items[0], box, err);
    AUTO_FREE char *root = NULL;
    TRY(workspace_locate(&root, err));
    return box_find_newest(state, root, box, err);
}
