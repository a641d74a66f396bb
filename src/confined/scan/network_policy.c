/* Reads Kubernetes NetworkPolicies. A pod's egress counts as limited if at least one policy selects
 * the pod, and no policy that selects it allows every address. */
#include "confined/scan/formats.h"
#include "lib/base/text.h"

struct egress_rule {
    struct egress_rule *next;
    const char *namespace;
    const struct node *selector;
    bool open;
};

static bool allows_only_dns(const struct node *rule)
{
    const struct node *ports = node_at(rule, "ports");
    FOR_CHILDREN(port, ports)
        if (!text_equal(node_text(port, "port"), "53") || node_at(port, "endPort"))
            return false;
    return ports && ports->count;
}

static bool reaches_everywhere(const struct node *rule)
{
    const struct node *peers = node_at(rule, "to");
    FOR_CHILDREN(peer, peers) {
        const char *prefix = strchr(node_text(peer, "ipBlock.cidr"), '/');
        if (prefix && strtol(prefix + 1, NULL, 10) < 8)
            return true;
    }
    return !peers || peers->count == 0;
}

void read_network_policy(struct scan *scan, const struct node *policy)
{
    const struct node *types = node_field(scan, policy, "spec.policyTypes", NODE_LIST);
    const struct node *rules = node_field(scan, policy, "spec.egress", NODE_LIST);
    bool covers_egress = (!types || !types->count) && rules && rules->count;
    FOR_CHILDREN(type, types)
        covers_egress |= text_equal(type->text, "Egress");
    /* Calico has a kind of the same name, with other fields. */
    if (!covers_egress || !text_after(node_text(policy, "apiVersion"), "networking.k8s.io/"))
        return;
    struct egress_rule *egress = scan_alloc(scan, 1, sizeof *egress);
    if (!egress)
        return;
    *egress =
        (struct egress_rule){ scan->egress,
                              scan_format(scan, "%.64s", node_text(policy, "metadata.namespace")),
                              node_field(scan, policy, "spec.podSelector", NODE_MAP) };
    scan->egress = egress;
    FOR_CHILDREN(rule, rules)
        egress->open |= reaches_everywhere(rule) && !allows_only_dns(rule);
}

static bool satisfies(const struct node *labels, const struct node *expression)
{
    const struct node *label = node_member(labels, node_text(expression, "key"));
    const char *test = node_text(expression, "operator");
    bool listed = false;
    FOR_CHILDREN(value, node_at(expression, "values"))
        listed |= label && text_equal(label->text, value->text);
    return (text_equal(test, "In") && listed) || (text_equal(test, "NotIn") && !listed) ||
           (text_equal(test, "Exists") && label) || (text_equal(test, "DoesNotExist") && !label);
}

static bool selects(const struct egress_rule *egress, const struct workload *pod)
{
    if (!text_equal(egress->namespace[0] ? egress->namespace : "default",
                    pod->namespace[0] ? pod->namespace : "default"))
        return false;
    FOR_CHILDREN(wanted, node_at(egress->selector, "matchLabels")) {
        const struct node *label = node_member(pod->labels, wanted->key);
        if (!label || !text_equal(label->text, wanted->text))
            return false;
    }
    FOR_CHILDREN(expression, node_at(egress->selector, "matchExpressions"))
        if (!satisfies(pod->labels, expression))
            return false;
    return true;
}

void apply_network_policies(struct scan *scan)
{
    for (struct workload *pod = scan->workloads; pod; pod = pod->next) {
        /* NetworkPolicies do not apply to a pod on the host's network. */
        if (!pod->namespace || pod->findings[RULE_HOST_NETWORK])
            continue;
        bool limited = false, open = false;
        for (const struct egress_rule *egress = scan->egress;
             egress && node_charge(scan, egress->selector); egress = egress->next) {
            if (selects(egress, pod)) {
                limited = true;
                open |= egress->open;
            }
        }
        if (limited && !open)
            pod->findings[RULE_OPEN_EGRESS] = NULL;
    }
}
