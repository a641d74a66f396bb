#include "host/tiers/tier.h"

#include "lib/base/text.h"

const struct tier *const tiers[] = { &tier_gvisor, &tier_process, &tier_microvm,
                                     &tier_vm,     &tier_wasm,    NULL };

int tier_find(const char *name, const struct tier **tier, struct error *err)
{
    AUTO_BUF struct buf names = { 0 };
    for (size_t i = 0; tiers[i]; i++) {
        *tier = tiers[i];
        if (text_equal(tiers[i]->name, name))
            return 0;
        buf_printf(&names, "%s%s", i > 0 ? ", " : "", tiers[i]->name);
    }
    return fail(err, -ENOTSUP, "this version of Cordon has no tier '%s'; it has: %s", name,
                buf_text(&names));
}

int tier_check_system(const struct tier *tier, const struct policy *policy, struct error *err)
{
    if (!tier->shares_kernel || !policy->system.sudo)
        return 0;
    const char *key = policy->system.containers ? "containers" : "sudo";
    return fail(err, -ENOTSUP,
                "%s: the %s tier cannot give a box %s, which needs a kernel of the box's own; use "
                "--tier gvisor, microvm or vm",
                policy_origin(policy, "system.%s", key), tier->name, key);
}
