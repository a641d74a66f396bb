/* Reads devcontainer.json. Most of its properties stand for `docker run` flags. */
#include "confined/scan/engine.h"
#include "confined/scan/formats.h"
#include "confined/scan/variables.h"
#include "lib/base/text.h"

/* The privileges that well-known features add. They are listed here because a feature's own
 * metadata is in a registry, and a scan fetches nothing. */
static const struct {
    const char *names;
    enum rule_id rule;
} features[] = {
    { "docker-in-docker", RULE_PRIVILEGED },
    { "docker-outside-of-docker docker-from-docker", RULE_ENGINE_SOCKET },
    { "docker-outside-of-docker docker-from-docker", RULE_PROTECTION_DISABLED },
    { "go rust", RULE_ADDED_ADMIN_CAPABILITY },
    { "go rust", RULE_SECCOMP_UNCONFINED },
};

static const char *const property_flags[][2] = {
    { "capAdd", "--cap-add" }, { "securityOpt", "--security-opt" },
    { "mounts", "--mount" },   { "containerEnv", "--env" },
    { "remoteEnv", "--env" },  { "containerUser", "--user" },
};

bool is_devcontainer(const struct node *document, bool expected)
{
    bool has_source = node_is(node_at(document, "image"), NODE_TEXT) ||
                      node_any(document, "dockerFile dockerComposeFile") ||
                      node_any(node_at(document, "build"), "dockerfile dockerFile");
    bool has_property = node_any(
        document,
        "runArgs features mounts workspaceMount privileged capAdd securityOpt containerEnv "
        "containerUser remoteUser initializeCommand postCreateCommand customizations "
        "dockerComposeFile");
    if (text_ends_with(document->source, "devcontainer.json"))
        return has_source || has_property;
    return has_source && (has_property || (expected && text_ends_with(document->source, ".json")));
}

/* "go", from ghcr.io/devcontainers/features/go:1 or the like. */
static const char *feature_name(struct scan *scan, const char *reference)
{
    const char *path = scan_split(scan, &reference, "@");
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    return scan_split(scan, &name, ":");
}

static void add_features(struct workload *workload, const struct node *wanted)
{
    FOR_CHILDREN(feature, wanted) {
        const char *name = feature_name(workload->scan, feature->key);
        for (size_t i = 0; i < COUNT(features); i++)
            if (word_among(name, features[i].names))
                workload_flag(workload, features[i].rule, feature,
                              scan_format(workload->scan, "the %s feature", name));
    }
}

/* Without Compose, the devcontainer tools mount the project's folder by default. */
static struct workload *start_container(struct scan *scan, const struct node *config)
{
    const char *name = node_text(config, "name");
    struct workload *workload =
        workload_new(scan, IN_RUN_FLAGS, name[0] ? name : "devcontainer", config);
    const struct node *mount = node_at(config, "workspaceMount");
    if (workload && mount)
        engine_apply_flag(workload, "--mount", mount);
    else if (workload)
        workload_flag(workload, RULE_HOST_BIND_WRITABLE, config,
                      "the project's folder, by default");
    return workload;
}

void read_devcontainer(struct scan *scan, const struct node *document)
{
    const struct node *config = expand_devcontainer(scan, document);
    if (!config)
        return;
    const struct node *files = node_at(config, "dockerComposeFile");
    const char *service = node_text(config, "service");
    struct workload *workload =
        files ? read_compose_files(scan, files, service) : start_container(scan, config);
    if (!workload)
        return;
    for (size_t i = 0; i < COUNT(property_flags); i++)
        engine_apply_flag(workload, property_flags[i][1], node_at(config, property_flags[i][0]));
    /* With Compose the tools ignore runArgs, so runArgs must not improve the score. */
    if (!files)
        engine_apply_arguments(workload, node_field(scan, config, "runArgs", NODE_LIST));

    /* Commands run as remoteUser, whoever started the container. */
    engine_apply_flag(workload, "--user", node_at(config, "remoteUser"));
    /* `privileged: false` does not undo --privileged in runArgs or in a Compose file. */
    const struct node *privileged = node_at(config, "privileged");
    if (privileged && (privileged->unresolved || node_true(scan, privileged)))
        engine_apply_flag(workload, "--privileged", privileged);
    add_features(workload, node_field(scan, config, "features", NODE_MAP));
    const struct node *command = node_at(config, "initializeCommand");
    if (command && (command->count || command->text[0]))
        workload_flag(workload, RULE_HOST_COMMAND, command, command->key);
}
