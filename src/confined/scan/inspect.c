/* Reads what `docker inspect` and `podman inspect` print for a container or an image. */
#include "confined/scan/engine.h"
#include "confined/scan/formats.h"

bool is_inspection(const struct node *document, bool expected)
{
    return node_is(node_at(document, "HostConfig"), NODE_MAP) ||
           (node_at(document, "RootFS") && node_at(document, "Config") && node_at(document, "Id"));
}

static const char *name_of(struct scan *scan, const struct node *document)
{
    const char *name = node_text(document, "Name");
    FOR_CHILDREN(tag, node_at(document, "RepoTags"))
        name = name[0] ? name : tag->text;
    if (!name[0])
        name = scan_format(scan, "%.19s", node_text(document, "Id"));
    return name[0] ? name + (name[0] == '/') : "container";
}

/* `docker network connect` adds networks, and leaves NetworkMode as it was. */
static void check_networks(struct workload *workload, const struct node *networks)
{
    FOR_CHILDREN(network, networks)
        if (!word_among(network->key, "none"))
            workload_flag(workload, RULE_OPEN_EGRESS, network, "");
}

void read_inspection(struct scan *scan, const struct node *document)
{
    enum dialect dialect = node_at(document, "HostConfig") ? IN_RUN_FLAGS : IN_DOCKERFILE;
    struct workload *workload = workload_new(scan, dialect, name_of(scan, document), document);
    if (!workload)
        return;
    engine_apply(workload, document, AS_INSPECTED);
    check_networks(workload, node_at(document, "NetworkSettings.Networks"));
    /* Podman never prints ALL. It lists the default capabilities that were dropped, and leaves out
     * any that was added back. So dropping most of them counts as dropping ALL. */
    const struct node *left = node_member(document, "BoundingCaps");
    const struct node *added = node_at(document, "HostConfig.CapAdd");
    const struct node *dropped = node_at(document, "HostConfig.CapDrop");
    if (left && dropped && dropped->count + (added ? added->count : 0) > left->count)
        workload_set(workload, RULE_DEFAULT_CAPABILITIES, left, false);
}
