/* Reads the keys under `system`. */
#include "lib/policy/merge_internal.h"

#define AT(member) offsetof(struct policy, system.member)

/* Containers need sudo, so each switch may move the other, which then gets the same origin. */
static int read_switch(struct merge *merge, const struct node *node, void *field)
{
    struct system_policy *system = &merge->policy->system;
    bool is_sudo = field == &system->sudo;
    TRY(read_flag(merge, node, field));
    TRY(merge_set_origin(merge, node, ""));
    if (!system->containers || system->sudo)
        return 0;
    system->sudo = system->containers = !is_sudo;
    merge->place = "system";
    return merge_set_origin(merge, node, is_sudo ? "containers" : "sudo");
}

static int read_image(struct merge *merge, const struct node *node, void *field)
{
    TRY(read_text(merge, node, merge->checks ? merge->checks->image : as_written, field));
    return merge_set_origin(merge, node, "");
}

/* A later source replaces the commands: their order matters, and one may be repeated. */
static int read_run(struct merge *merge, const struct node *node, void *field)
{
    if (node->kind == NODE_MAP)
        return fail_at(node, merge->err, "%s must be a list of shell commands", merge->place);
    strlist_free(field);
    for (size_t i = 0; i < (node->text ? 1 : node->count); i++) {
        const struct node *command = node->text ? node : &node->items[i];
        TRY(expect_text(merge, command));
        if (command->kind == NODE_EMPTY || !command->text[0])
            return fail_at(command, merge->err, "%s has an empty item; remove it", merge->place);
        if (strlist_add(field, command->text) < 0)
            return fail_memory(merge->err);
    }
    return merge_set_origin(merge, node, "");
}

static int as_setup_file(struct merge *merge, const char *text, struct buf *out)
{
    return merge->checks ? merge->checks->setup_file(merge, text, out) : buf_add_text(out, text);
}

/* The readers of rules fill a policy's network, so they get a policy that has only this one. */
static int read_setup_network(struct merge *merge, const struct node *node, void *field)
{
    static const struct key keys[] = { { "rules", 0, read_rules }, { 0 } };
    struct network_policy *network = field;
    struct policy holder = { .network = *network };
    struct merge inner = *merge;
    inner.policy = &holder;
    int result = merge_keys(&inner, node, keys, &holder);
    *network = holder.network;
    return result;
}

static const struct key setup_keys[] = {
    { "run", AT(setup.run), read_run },
    { "files", AT(setup.files), .each = as_setup_file },
    { "extends", AT(setup.extends), .each = as_name },
    { "network", AT(setup.network), read_setup_network },
    { 0 },
};

const struct key system_keys[] = {
    { "sudo", AT(sudo), read_switch },
    { "containers", AT(containers), read_switch },
    { "image", AT(image), read_image },
    { "setup", .keys = setup_keys },
    { 0 },
};
