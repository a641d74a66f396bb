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
