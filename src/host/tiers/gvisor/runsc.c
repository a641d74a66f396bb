#include "host/tiers/gvisor/runsc.h"

#include "lib/base/spawn.h"
#include "lib/base/text.h"

#define FIX "run scripts/setup, or install a newer one and name it under `engines: {runsc: PATH}`"

/* All that Cordon does differently by release follows from this table. */
static const unsigned first_release_with[] = {
    [RUNSC_READS_LINK_ATTRIBUTES] = 20241021,
    /* Init needs CAP_SETFCAP to map uid 0 in a new user namespace. */
    [RUNSC_NEEDS_SETFCAP] = 20250512,
    /* /dev/tty works, and a resize sends SIGWINCH. */
    [RUNSC_HAS_FULL_TERMINALS] = 20260608,
};

bool runsc_has(const struct engine *engine, enum runsc_feature feature)
{
    return runsc_release_date(engine->version) >= first_release_with[feature];
}

unsigned runsc_release_date(const char *version)
{
    for (const char *at = version; *at; at += strcspn(at, "0123456789")) {
        size_t digits = strspn(at, "0123456789");
        if (digits == 8)
            return (unsigned)strtoul(at, NULL, 10);
        at += digits;
    }
    return 0;
}

static int try_runsc(const struct state *state, const char *path, struct engine *engine,
                     struct error *err)
{
    *engine = (struct engine){ 0 };
    text_copy(engine->path, sizeof engine->path, path);
    static const struct engine_kind runsc = { "runsc", .version_prefix = "runsc version " };
    if (engine_read_version(state, &runsc, engine, err) < 0)
        return fail_advising(err, FIX);
    if (runsc_release_date(engine->version) < RUNSC_OLDEST)
        return fail(err, -ENOTSUP, "runsc at %s is too old: it is %s, and Cordon needs %d; " FIX,
                    path, engine->version, RUNSC_OLDEST);
    return 0;
}

int runsc_find(const struct state *state, const struct policy *policy, struct engine *engine,
               struct error *err)
{
    const char *named = policy ? strmap_get(&policy->engines, "runsc") : NULL;
    if (named)
        return try_runsc(state, named, engine, err);
    AUTO_FREE char *bundled = installed_path("runsc", err);
    if (!bundled)
        return error_code(err->code);
    const char *const paths[] = { bundled, "/usr/local/bin/runsc", "/usr/bin/runsc" };
    int result =
        fail(err, -ENOENT,
             "the gvisor tier needs runsc %d or newer, and there is none beside Cordon, in "
             "/usr/local/bin or in /usr/bin; " FIX,
             RUNSC_OLDEST);
    for (size_t i = 0; i < COUNT(paths) && result < 0; i++)
        if (access(paths[i], F_OK) == 0)
            result = try_runsc(state, paths[i], engine, err);
    return result;
}
