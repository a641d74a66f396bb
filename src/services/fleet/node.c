#include "services/fleet/node.h"

#include "host/config/policy_sources.h"
#include "host/state/output_log.h"
#include "lib/policy/merge.h"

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

int node_policy(const struct state *state, const json_t *sent, struct policy *policy,
                struct error *err)
{
    static const struct source submitter = { MAY_CONFIGURE_HOST | MAY_DESCRIBE_AGENT };
    AUTO_NODE struct node document = { 0 };
    /* The state folder serves as the workspace here, because it holds no project's files. */
    TRY(policy_gather(state, state->path, &(struct policy_flags){ 0 }, policy, err));
    TRY(node_from_json(sent, "the submitter's policy", &document, err));
    return policy_merge(policy, &document, &submitter, err);
}
