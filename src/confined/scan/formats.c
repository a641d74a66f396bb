#include "confined/scan/formats.h"

#include "confined/scan/source.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fnmatch.h>

#define KNOWN_KINDS                                                                           \
    "a Compose file, Kubernetes manifest, devcontainer.json, Dockerfile or `docker inspect` " \
    "output"

static const struct format {
    bool (*recognises)(const struct node *document, bool expected);
    void (*read)(struct scan *scan, const struct node *document);
} formats[] = {
    { is_kubernetes, read_kubernetes },
    { is_inspection, read_inspection },
    { is_compose, read_compose },
    { is_devcontainer, read_devcontainer },
};

static bool matches(const char *name, const char *pattern)
{
    return fnmatch(pattern, name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static bool names_dockerfile(const char *name)
{
    return matches(name, "?(*.)@(Docker|Container)file");
}

bool name_implies_workload(const char *name)
{
    return names_dockerfile(name) || matches(name, "?(.)devcontainer.json") ||
           matches(name, "?(docker-|podman-)compose.y?(a)ml");
}

bool name_is_candidate(const char *name)
{
    return matches(name, "*.@(yaml|yml|json|jsonc)") || names_dockerfile(name) ||
           matches(name, "@(Docker|Container)file[._-]*");
}

/* Whether a file that does not parse seems to be meant as a container configuration. */
static bool resembles_workload(const char *file, const char *text)
{
    static const char *const markers[][2] = {
        { "apiVersion", "ontainers" },  { "services:", "image:" },       { "services:", "build:" },
        { "services:", "privileged:" }, { "\"services\"", "\"image\"" }, { "\"HostConfig\"", "" },
        { "\"runArgs\"", "" },
    };
    for (size_t i = 0; text && i < COUNT(markers); i++)
        if (strstr(text, markers[i][0]) && strstr(text, markers[i][1]))
            return true;
    return matches(path_name(file), "?(docker-|podman-)compose[.-]*.y?(a)ml") ||
           matches(path_name(file), "*devcontainer*.json");
}

/* True if the document is of a known kind. A list is read item by item. */
static bool read_document(struct scan *scan, const struct node *document, bool expected)
{
    for (size_t i = 0; i < COUNT(formats); i++) {
        if (formats[i].recognises(document, expected)) {
            formats[i].read(scan, document);
            return true;
        }
    }
    const struct node *unknown = NULL;
    bool known = false;
    FOR_CHILDREN(item, node_is(document, NODE_LIST) ? document : NULL) {
        if (read_document(scan, item, expected))
            known = true;
        else if (!unknown && item->kind != NODE_EMPTY)
            unknown = item;
    }
    if (known && unknown)
        scan_reject(scan, node_place(unknown), "this part is not " KNOWN_KINDS);
    return known;
}

static bool read_text(struct scan *scan, const char *file, const char *text, bool expected)
{
    if (names_dockerfile(path_name(file)) || is_dockerfile(text)) {
        read_dockerfile(scan, file, text);
        return true;
    }
    const struct node *documents = source_documents(scan, file, text);
    return documents && read_document(scan, documents, expected);
}

int scan_bytes(struct scan *scan, const char *file, const char *bytes, size_t len,
               enum origin origin)
{
    const struct scan before = *scan;
    bool expected = origin == NAMED_BY_USER || name_implies_workload(path_name(file));
    scan->steps = 0;
    scan->input.file = file;
    const char *kept_name = scan_format(scan, "%s", file);
    const char *text = source_text(scan, kept_name, bytes, len);
    bool known = text && read_text(scan, kept_name, text, expected);
    if (!known && expected)
        scan_reject(scan, scan->input, "is %s " KNOWN_KINDS, len ? "not" : "empty, and so not");
    else if (!known && (scan->err.code == -EINVAL || scan->err.code == -E2BIG) &&
             !resembles_workload(file, text))
        scan->err.code = 0;
    if (scan->workloads == before.workloads && scan->egress == before.egress)
        scan_release(scan, before.memory);
    return scan->err.code;
}

int scan_finish(struct scan *scan)
{
    if (!scan->workloads)
        return fail(&scan->err, -ENOENT,
                    "found no container or image to grade; name " KNOWN_KINDS " that has one");
    scan->steps = 0;
    scan->input.file = "the set of NetworkPolicies";
    apply_network_policies(scan);
    return scan->err.code;
}
