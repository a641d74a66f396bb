/* Reads Kubernetes manifests. A pod spec is recognised by its fields, anywhere in an object, so the
 * same code reads built-in kinds and custom resources. */
#include "confined/scan/formats.h"
#include "lib/base/text.h"

#define POD_KINDS                                                                            \
    "Pod PodTemplate Deployment StatefulSet DaemonSet ReplicaSet ReplicationController Job " \
    "CronJob"

struct pod {
    struct scan *scan;
    const struct node *object;
    const struct node *spec;
    const struct node *labels;
    const struct node *annotations;
    const struct node *volumes; /* from the nearest parent: a workflow's templates share volumes */
};

bool is_kubernetes(const struct node *document, bool expected)
{
    return node_text(document, "kind")[0] &&
           (node_at(document, "apiVersion") || node_any(document, "metadata items") ||
            word_among(node_text(document, "kind"), POD_KINDS));
}

/* A field of the container's securityContext, or else of the pod's. */
static const struct node *security(const struct pod *pod, const struct node *container,
                                   const char *field)
{
    const char *path = scan_format(pod->scan, "securityContext.%s", field);
    const struct node *own = node_field(pod->scan, container, path, NODE_TEXT);
    return own ? own : node_field(pod->scan, pod->spec, path, NODE_TEXT);
}

static void check_switches(const struct pod *pod, const struct node *container,
                           struct workload *workload)
{
    static const struct {
        const char *path;
        enum rule_id rule;
        bool of_pod;
        bool broken_when;
    } switches[] = {
        { "hostNetwork", RULE_HOST_NETWORK, true, true },
        { "hostPID", RULE_HOST_PID, true, true },
        { "hostIPC", RULE_HOST_NAMESPACE, true, true },
        { "automountServiceAccountToken", RULE_SERVICE_ACCOUNT_TOKEN, true, true },
        { "securityContext.privileged", RULE_PRIVILEGED, false, true },
        { "securityContext.allowPrivilegeEscalation", RULE_PRIVILEGE_ESCALATION, false, true },
        { "securityContext.readOnlyRootFilesystem", RULE_WRITABLE_ROOTFS, false, false },
    };
    workload_flag(workload, RULE_SERVICE_ACCOUNT_TOKEN, pod->spec, "");
    for (size_t i = 0; i < COUNT(switches); i++) {
        const struct node *owner = switches[i].of_pod ? pod->spec : container;
        const struct node *value = node_field(pod->scan, owner, switches[i].path, NODE_TEXT);
        if (value)
            workload_set(workload, switches[i].rule, value,
                         node_true(pod->scan, value) == switches[i].broken_when);
    }
    const struct node *host_process = security(pod, container, "windowsOptions.hostProcess");
    if (node_true(pod->scan, host_process))
        workload_flag(workload, RULE_PRIVILEGED, host_process, "hostProcess");
}

static void check_identity(const struct pod *pod, const struct node *container,
                           struct workload *workload)
{
    struct scan *scan = pod->scan;
    const struct node *user = security(pod, container, "runAsUser");
    if (user)
        workload_run_as(workload, user);
    else if (node_true(scan, security(pod, container, "runAsNonRoot")))
        workload_set(workload, RULE_ROOT_USER, container, false);
    FOR_CHILDREN(name, node_field(scan, container, "securityContext.capabilities.add", NODE_LIST))
        if (node_expect(scan, name, NODE_TEXT))
            workload_add_capability(workload, name);
    FOR_CHILDREN(name, node_field(scan, container, "securityContext.capabilities.drop", NODE_LIST))
        workload_drop_capability(workload, name);
}

static void check_confinement(const struct pod *pod, const struct node *container,
                              struct workload *workload)
{
    static const char *const protections[] = { "appArmorProfile.type", "seLinuxOptions.type",
                                               "procMount" };
    const struct node *runtime = node_field(pod->scan, pod->spec, "runtimeClassName", NODE_TEXT);
    if (runtime)
        workload_use_runtime(workload, runtime);
    const struct node *seccomp = security(pod, container, "seccompProfile.type");
    if (seccomp && word_among(seccomp->text, "Unconfined"))
        workload_flag(workload, RULE_SECCOMP_UNCONFINED, seccomp, "");
    if (!seccomp && workload->findings[RULE_SHARED_KERNEL])
        workload_flag(workload, RULE_SECCOMP_UNSET, container, "");
    for (size_t i = 0; i < COUNT(protections); i++) {
        const struct node *value = security(pod, container, protections[i]);
        if (value && word_among(value->text, "Unconfined spc_t Unmasked"))
            workload_flag(workload, RULE_PROTECTION_DISABLED, value, protections[i]);
    }
    const struct node *apparmor =
        node_member(pod->annotations,
                    scan_format(pod->scan, "container.apparmor.security.beta.kubernetes.io/%s",
                                node_text(container, "name")));
    if (apparmor && word_among(apparmor->text, "unconfined"))
        workload_flag(workload, RULE_PROTECTION_DISABLED, apparmor, "apparmor");
    const struct node *memory =
        node_field(pod->scan, container, "resources.limits.memory", NODE_TEXT);
    memory =
        memory ? memory : node_field(pod->scan, pod->spec, "resources.limits.memory", NODE_TEXT);
    if (memory)
        workload_limit_memory(workload, memory);
}

static void check_mount(const struct pod *pod, const struct node *mount, struct workload *workload)
{
    struct scan *scan = pod->scan;
    const char *name = node_text(mount, "name"), *part = node_text(mount, "subPath");
    if (!pod->volumes || !scan_spend(scan, pod->volumes->count * (1 + strlen(name) / 16)))
        return;
    FOR_CHILDREN(volume, pod->volumes) {
        if (!text_equal(node_text(volume, "name"), name))
            continue;
        const struct node *path = node_field(scan, volume, "hostPath.path", NODE_TEXT);
        if (!path)
            continue;
        struct node source = node_with_text(
            path, part[0] ? scan_format(scan, "%s/%s", path->text, part) : path->text);
        workload_bind(workload, &source, node_text(mount, "mountPath"),
                      !node_true(scan, node_at(mount, "readOnly")));
    }
}

static void check_environment(struct scan *scan, const struct node *container,
                              struct workload *workload)
{
    FOR_CHILDREN(variable, node_field(scan, container, "env", NODE_LIST)) {
        const struct node *value = node_field(scan, variable, "value", NODE_TEXT);
        if (node_at(variable, "valueFrom.secretKeyRef")) {
            workload_flag(workload, RULE_SECRET_PASSED, variable, node_text(variable, "name"));
        } else if (value) {
            struct node expanded = *value;
            expanded.unresolved = strstr(value->text, "$(") || strstr(value->text, "${");
            workload_set_variable(workload, node_text(variable, "name"), &expanded);
        }
    }
    FOR_CHILDREN(source, node_field(scan, container, "envFrom", NODE_LIST))
        if (node_at(source, "secretRef"))
            workload_flag(workload, RULE_SECRET_PASSED, source,
                          node_text(source, "secretRef.name"));
}

static void read_container(const struct pod *pod, const struct node *container)
{
    struct scan *scan = pod->scan;
    if (!node_expect(scan, container, NODE_MAP))
        return;
    const struct node *owner = node_any(node_at(pod->object, "metadata"), "name generateName");
    const char *own_name = node_text(container, "name");
    const char *name =
        scan_format(scan, "%.64s/%.253s%s%.64s", node_text(pod->object, "kind"),
                    owner ? owner->text : "unnamed", own_name[0] ? "/" : "", own_name);
    struct workload *workload = workload_new(scan, IN_KUBERNETES, name, container);
    if (!workload)
        return;
    workload->namespace = node_text(pod->object, "metadata.namespace");
    workload->labels = pod->labels;
    check_switches(pod, container, workload);
    check_identity(pod, container, workload);
    check_confinement(pod, container, workload);
    check_environment(scan, container, workload);
    FOR_CHILDREN(mount, node_field(scan, container, "volumeMounts", NODE_LIST))
        check_mount(pod, node_expect(scan, mount, NODE_MAP), workload);
}

static bool holds_containers(const struct node *member)
{
    bool is_standard = word_among(member->key, "containers initContainers ephemeralContainers");
    /* Argo and Tekton use these keys. They are common words, so they count only with an image. */
    if (!is_standard && !word_among(member->key, "container script steps sidecars"))
        return false;
    FOR_CHILDREN(item, node_is(member, NODE_LIST) ? member : NULL)
        if (is_standard ? item->kind == NODE_MAP : node_text(item, "image")[0])
            return true;
    return node_text(member, "image")[0];
}

static void find_pods(struct pod pod, const struct node *node)
{
    pod.spec = node;
    if (node_at(node, "spec")) {
        pod.labels = node_at(node, "metadata.labels");
        pod.annotations = node_at(node, "metadata.annotations");
    }
    if (node_is(node_at(node, "volumes"), NODE_LIST))
        pod.volumes = node_at(node, "volumes");
    FOR_CHILDREN(member, node) {
        if (holds_containers(member)) {
            node_field(pod.scan, node, "volumes", NODE_LIST);
            FOR_CHILDREN(container, node_as_list(pod.scan, member))
                read_container(&pod, container);
        } else if (member->count && is_kubernetes(member, false) && node_at(member, "metadata")) {
            read_kubernetes(pod.scan, member);
        } else if (!word_among(member->key, "status managedFields")) {
            find_pods(pod, member);
        }
    }
}

void read_kubernetes(struct scan *scan, const struct node *document)
{
    const char *kind = node_text(document, "kind");
    const struct workload *before = scan->workloads;
    if (text_equal(kind, "NetworkPolicy"))
        read_network_policy(scan, document);
    /* These kinds hold schemas or patterns for pods, and run no pod. */
    else if (!word_among(kind,
                         "CustomResourceDefinition ClusterPolicy Policy VerticalPodAutoscaler"))
        find_pods((struct pod){ scan, document }, document);
    /* A manifest with no template at all is a patch, such as one that sets the replicas. */
    bool needs_pod =
        word_among(kind, "Pod") || node_any(node_at(document, "spec"), "template jobTemplate");
    if (word_among(kind, POD_KINDS) && needs_pod && scan->workloads == before)
        scan_reject(scan, node_place(document),
                    "this %s has no list of containers; if it is a patch, scan the patched result",
                    kind);
}
