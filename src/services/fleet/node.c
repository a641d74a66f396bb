#include "services/fleet/node.h"

#include <string.h>

const char *const result_files[] = { CHANGES_TREE, NODE_LOG, OUTPUT_NEWER, OUTPUT_OLDER, NULL };

int node_store_open(struct node_store *store, char **argv, struct error *err)
{
    if (!argv[1] || !argv[2] || strlen(argv[1]) != BOX_ID_LENGTH || strlen(argv[2]) > NODE_ID_MAX ||
        strchr(argv[1], '/') || strchr(argv[2], '/'))
        return fail(err, -EINVAL, "this step is run by `cordon fleet`, and not by hand");
    store->batch = argv[1];
    snprintf(store->path, sizeof store->path, NODE_FOLDER "/%s.%s", argv[1], argv[2]);
    TRY(state_open(&store->state, err));
    store->dir = state_folder(&store->state, store->path, err);
    return store->dir < 0 ? store->dir : 0;
}

void node_store_close(struct node_store *store)
{
    close_fd(&store->dir);
    state_close(&store->state);
}
