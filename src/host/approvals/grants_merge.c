/* Merging lasting grants over a policy. A stored policy has none of them, so this is done at each
 * start, and again when one is revoked. */
#include "host/approvals/grants.h"
#include "lib/base/say.h"

json_t *grant_limit_in(const json_t *grant, struct limits limits)
{
    const uint64_t *limit = limit_named(&limits, json_text_at(grant, "limit"));
    return limit ? json_integer((json_int_t)*limit) : NULL;
}

static int merge_entries(struct grant_site site, const json_t *entries, struct policy *policy,
                         json_t *traffic, struct error *err)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *grant = json_object_get(json_array_get(entries, i), "grant");
        const char *id = json_text_at(json_array_get(entries, i), "id");
        struct error why;
        if (!id)
            return fail(err, -EBADMSG, "the grants of %s are damaged", site.workspace);
        if (grant_try(site, grant, id, SCOPE_BOX, policy, &why) < 0) {
            say("passing over grant %s: %s; `cordon grants --revoke %s` removes it", id, why.text,
                id);
            continue;
        }
        TRY(grant_apply(site, grant, id, SCOPE_BOX, policy, err));
        if (traffic && grant_is(grant, "traffic") && json_array_append(traffic, grant) < 0)
            return fail_memory(err);
    }
    return 0;
}

int grants_merge(struct grant_site site, const json_t *own, struct policy *policy, json_t *traffic,
                 struct error *err)
{
    AUTO_JSON *shared = NULL;
    TRY(workspace_grants_read(site.state, site.workspace, &shared, err));
    TRY(merge_entries(site, own, policy, traffic, err));
    return merge_entries(site, shared, policy, traffic, err);
}
