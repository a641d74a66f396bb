#include "cli/find_box.h"

#include "host/audit/audit_read.h"
#include "host/snapshot/workspace.h"
#include "host/state/trash.h"
#include "lib/base/text.h"
#include "lib/base/work_tree.h"

static bool named_a_removed_box(const struct state *state, const char *word)
{
    struct audit_owner owner;
    return audit_find(state, word, NULL, &owner, NULL) == 0 && text_equal(owner.name, word);
}

/* A name such as "db" is also an id prefix. Once its box has gone it must not come to mean
 * another, or a second `rm --force db` would discard that one's work. */
static int find_by_word(const struct state *state, const char *word, struct box *box,
                        struct error *err)
{
    int result = box_find_named(state, word, box, err);
    if (result != -ENOENT)
        return result;
    AUTO(box_close) struct box removed = BOX_INIT;
    if (trash_find(state, word, &removed, err) == 0 && text_equal(removed.name, word))
        return fail(err, -ENOENT,
                    "there is no box '%s' any more; `cordon restore %s` brings it back from the "
                    "trash",
                    word, word);
    if (strlen(word) < BOX_ID_LENGTH && named_a_removed_box(state, word))
        return fail(err, -ENOENT, "there is no box '%s' any more; `cordon audit %s` prints its log",
                    word, word);
    return box_find(state, word, box, err);
}

int cli_find_box(const struct state *state, const struct strlist *operands, struct box *box,
                 struct error *err)
{
    if (operands->count > 0)
        return find_by_word(state, operands->items[0], box, err);
    AUTO_FREE char *root = NULL;
    TRY(workspace_locate(&root, err));
    return box_find_newest(state, root, box, err);
}
