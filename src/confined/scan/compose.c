/* Reads Compose files. A project is a stack of files, and each file may add to any service. */
#include "confined/scan/engine.h"
#include "confined/scan/formats.h"
#include "confined/scan/source.h"
#include "confined/scan/variables.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define LAYER_LIMIT 16
#define CHAIN_LIMIT 16 /* the longest chain of `extends`, or of `include` */

struct project {
    struct scan *scan;
    const struct node *layers[LAYER_LIMIT];
    size_t count;
    unsigned depth; /* how many includes led to this project */
};

struct service {
    const struct project *project;
    struct workload *workload;
    const struct node *mode;     /* network_mode */
    const struct node *networks; /* from the last file that lists networks */
    bool joins_open_network;
};

static struct workload *read_project(const struct project *project, const char *wanted);

static bool defines_image(const struct node *service)
{
    return node_any(service, "image build extends provider");
}

bool is_compose(const struct node *document, bool expected)
{
    const struct node *services = node_at(document, "services");
    FOR_CHILDREN(service, node_is(services, NODE_MAP) ? services : NULL)
        if (defines_image(service) ||
            node_any(service, "privileged volumes network_mode cap_add pid") ||
            (expected && service->kind == NODE_MAP))
            return true;
    return expected && node_is(node_at(document, "include"), NODE_LIST);
}

/* Variables come from the .env in the folder of the file ENV_BESIDE. */
static const struct node *parse_file(struct scan *scan, const char *path, const char *text,
                                     const char *env_beside)
{
    const struct node *documents = source_documents(scan, path, text);
    if (documents && documents->count != 1)
        scan_reject(scan, node_place(documents), "must hold exactly one YAML document");
    if (!documents || scan->err.code)
        return NULL;
    return expand_compose(scan, node_expect(scan, documents->items, NODE_MAP), env_beside);
}

/* ENV_BESIDE may be NULL, for a file that starts a project. */
static const struct node *load_file(struct scan *scan, const struct node *name,
                                    const char *env_beside)
{
    if (!node_expect(scan, name, NODE_TEXT))
        return NULL;
    const char *path = source_beside(scan, name->source, name->text);
    return parse_file(scan, path, source_load(scan, path, name), env_beside ? env_beside : path);
}

/* A field of a top-level network, volume or secret, from the last file that sets it. */
static const struct node *defined(const struct project *project, const char *section,
                                  const char *name, const char *field)
{
    for (size_t i = project->count; i-- > 0;) {
        const struct node *entry = node_member(node_at(project->layers[i], section), name);
        if (node_at(entry, field) || (entry && entry->replaces))
            return node_at(entry, field);
    }
    return NULL;
}

static bool is_internal(const struct project *project, const char *network)
{
    const struct node *internal = defined(project, "networks", network, "internal");
    return internal && !internal->unresolved && node_true(project->scan, internal) &&
           !defined(project, "networks", network, "external");
}

static void join_networks(struct service *service, const struct node *networks)
{
    if (!networks || (networks->count == 0 && !networks->replaces))
        return;
    service->networks = networks->count ? networks : NULL;
    service->joins_open_network &= !networks->replaces;
    FOR_CHILDREN(network, networks) {
        const char *name = networks->kind == NODE_MAP ? network->key : network->text;
        const struct node *real_name = defined(service->project, "networks", name, "name");
        service->joins_open_network |= !is_internal(service->project, name);
        if (text_equal(real_name ? real_name->text : name, "host") &&
            defined(service->project, "networks", name, "external"))
            workload_flag(service->workload, RULE_HOST_NETWORK, network, "");
    }
}

static void mount_volumes(const struct service *service, const struct node *volumes)
{
    FOR_CHILDREN(volume, volumes) {
        bool writable;
        const char *name = engine_volume(service->workload, volume, &writable);
        if (!name)
            continue;
        /* The local driver can make a named volume of any host path. */
        const struct node *device =
            defined(service->project, "volumes", name, "driver_opts.device");
        const struct node *options = defined(service->project, "volumes", name, "driver_opts.o");
        if (device && node_charge(service->project->scan, options) &&
            (text_after(device->text, "/dev/") || (options && strstr(options->text, "bind"))))
            workload_bind(service->workload, device, "", writable);
    }
}

/* A secret or config that comes from a file is a read-only bind mount. */
static void mount_files(const struct service *service, const struct node *node, const char *section)
{
    FOR_CHILDREN(use, node_at(node, section)) {
        const char *name = use->kind == NODE_MAP ? node_text(use, "source") : use->text;
        const struct node *file = defined(service->project, section, name, "file");
        if (file)
            workload_bind(service->workload, file, "", false);
    }
}

static void run_hooks(struct workload *workload, const struct node *hooks)
{
    FOR_CHILDREN(hook, hooks) {
        const struct node *privileged = node_at(hook, "privileged");
        if (privileged && (privileged->unresolved || node_true(workload->scan, privileged)))
            workload_flag(workload, RULE_PRIVILEGED, privileged, hooks->key);
    }
}

static void apply_service(struct service *service, const struct node *file, const struct node *node,
                          unsigned depth);

static void apply_base(struct service *service, const struct node *file, const struct node *extends,
                       unsigned depth)
{
    struct scan *scan = service->project->scan;
    if (depth >= CHAIN_LIMIT)
        scan_fail(scan, -ELOOP, node_place(extends), "extends goes in a circle, or over %d deep",
                  CHAIN_LIMIT);
    if (node_at(extends, "file"))
        file = load_file(scan, node_at(extends, "file"), service->project->layers[0]->source);
    const char *name = extends->kind == NODE_MAP ? node_text(extends, "service") : extends->text;
    const struct node *base = node_member(node_at(file, "services"), name);
    if (!base)
        scan_reject(scan, node_place(extends), "extends names a service that is not defined");
    apply_service(service, file, base, depth + 1);
}

static void apply_service(struct service *service, const struct node *file, const struct node *node,
                          unsigned depth)
{
    struct scan *scan = service->project->scan;
    struct workload *workload = service->workload;
    if (!node_expect(scan, node, NODE_MAP) || !node_charge(scan, node))
        return;
    if (node_at(node, "extends"))
        apply_base(service, file, node_at(node, "extends"), depth);
    engine_apply(workload, node, AS_COMPOSE);
    if (node_member(node, "network_mode"))
        service->mode = node_at(node, "network_mode");
    join_networks(service, node_member(node, "networks"));
    mount_volumes(service, node_field(scan, node, "volumes", NODE_LIST));
    mount_files(service, node, "secrets");
    mount_files(service, node, "configs");
    run_hooks(workload, node_at(node, "post_start"));
    run_hooks(workload, node_at(node, "pre_stop"));
    if (node_at(node, "provider"))
        workload_flag(workload, RULE_HOST_COMMAND, node_at(node, "provider"), "provider");
}

static const struct node *service_in(const struct project *project, size_t layer, const char *name)
{
    return node_member(node_at(project->layers[layer], "services"), name);
}

static struct workload *read_service(const struct project *project, const struct node *first)
{
    struct service service = { project,
                               workload_new(project->scan, IN_COMPOSE, first->key, first) };
    if (!service.workload)
        return NULL;
    for (size_t i = 0; i < project->count; i++) {
        const struct node *node = service_in(project, i, first->key);
        if (node && node->replaces) {
            service = (struct service){ project, service.workload };
            workload_assume_defaults(service.workload, node);
        }
        apply_service(&service, project->layers[i], node, 0);
    }
    bool open = service.networks ? service.joins_open_network : !is_internal(project, "default");
    if (!service.mode)
        workload_set(service.workload, RULE_OPEN_EGRESS,
                     service.networks ? service.networks : first, open);
    return service.workload;
}

static struct workload *read_stack(struct scan *scan, const struct node *paths, const char *wanted,
                                   unsigned depth)
{
    struct project project = { scan, .depth = depth };
    FOR_CHILDREN(path, node_as_list(scan, paths)) {
        if (depth > CHAIN_LIMIT || project.count == LAYER_LIMIT)
            scan_fail(scan, -ELOOP, node_place(path),
                      "files include one another, or over %d are stacked", LAYER_LIMIT);
        const struct node *layer =
            load_file(scan, path, project.count ? project.layers[0]->source : NULL);
        if (layer)
            project.layers[project.count++] = layer;
    }
    return read_project(&project, wanted);
}

static struct workload *read_project(const struct project *project, const char *wanted)
{
    struct scan *scan = project->scan;
    struct workload *found = NULL;
    for (size_t i = 0; i < project->count; i++) {
        FOR_CHILDREN(entry, node_field(scan, project->layers[i], "include", NODE_LIST)) {
            const struct node *paths = entry->kind == NODE_MAP ? node_at(entry, "path") : entry;
            struct workload *included = read_stack(scan, paths, wanted, project->depth + 1);
            found = included ? included : found;
        }
        FOR_CHILDREN(node, node_field(scan, project->layers[i], "services", NODE_MAP)) {
            size_t first = 0;
            while (first < i && !service_in(project, first, node->key))
                first++;
            struct workload *workload = first == i ? read_service(project, node) : NULL;
            if (workload && text_equal(node->key, wanted))
                found = workload;
        }
    }
    return found;
}

struct workload *read_compose_files(struct scan *scan, const struct node *paths,
                                    const char *service)
{
    struct workload *workload = read_stack(scan, paths, service, 0);
    if (!workload)
        scan_reject(scan, node_place(paths),
                    "set \"service\" to one that these Compose files define");
    return workload;
}

/* Loads the folder's main Compose file, if DOCUMENT only makes sense on top of it: DOCUMENT is
 * named as an override, or has a service with no image. */
static const struct node *load_main_file(struct scan *scan, const struct node *document)
{
    static const char *const names[] = { "compose.yaml", "compose.yml", "docker-compose.yaml",
                                         "docker-compose.yml" };
    const char *file = document->source;
    bool is_overlay = strstr(path_name(file), ".override.");
    FOR_CHILDREN(service, node_at(document, "services"))
        is_overlay |= !defines_image(service);
    for (size_t i = 0; is_overlay && i < COUNT(names) && !text_equal(path_name(file), names[i]);
         i++) {
        const char *path = source_beside(scan, file, names[i]);
        const char *text = source_load(scan, path, NULL);
        if (text)
            return parse_file(scan, path, text, file);
    }
    return NULL;
}

void read_compose(struct scan *scan, const struct node *document)
{
    struct project project = { scan };
    const struct node *layers[] = { load_main_file(scan, document),
                                    expand_compose(scan, document, document->source) };
    for (size_t i = 0; i < COUNT(layers); i++)
        if (layers[i])
            project.layers[project.count++] = layers[i];
    read_project(&project, "");
}
