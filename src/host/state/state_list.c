/* Listing the workspaces that have a record in one of the state's folders. */
#include "host/state/state.h"
#include "lib/base/folder.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

int state_list_workspaces(const struct state *state, const char *path, struct strlist *workspaces,
                          struct error *err)
{
    AUTO_CLOSE int folder = state_folder(state, path, err);
    AUTO_STRLIST struct strlist names = { 0 };
    TRY(folder);
    if (folder_list(folder, &names) < 0)
        return fail(err, -EIO, "cannot list %s/%s", state->path, path);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_JSON *file = NULL;
        if (text_ends_with(names.items[i], ".json"))
            TRY(json_read_file(folder, names.items[i], &file, err));
        if (json_text_at(file, "workspace"))
            strlist_add(workspaces, json_text_at(file, "workspace"));
    }
    strlist_sort(workspaces);
    return workspaces->failed ? fail_memory(err) : 0;
}
