/* The wasm tier: a process-tier box in which init starts a WASI runtime for each command. */
#include "host/tiers/process/process.h"
#include "lib/base/path.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "lib/confine/landlock.h"
#include "lib/link/control.h"

/* Another runtime takes a row here, and a platform of the same name in init. */
static const struct engine_kind runtimes[] = {
    { "wasmer", { "/usr/local/bin/wasmer", "/usr/bin/wasmer" }, "Wasmer 7.0", "wasmer " },
};

/* cordon-wasm depends on how this series numbers the descriptors of a module's folders. With
 * another series, a module's files might go to memory and be lost. */
#define WASMER_SERIES "7.0."

static int check(const struct state *state, const struct policy *policy, struct engine *engine,
                 struct error *err)
{
    TRY(landlock_abi(err));
    TRY(engine_find(state, policy, &runtimes[0], engine, err));
    if (!text_after(engine->version, WASMER_SERIES))
        return fail(err, -ENOTSUP, "%s is version %s; install Wasmer " WASMER_SERIES "x",
                    engine->path, engine->version);
    return 0;
}

static int refuse_unsupported(const struct box_setup *box_setup, struct error *err)
{
    const struct policy *policy = box_setup->policy;
    const struct {
        bool is_wanted;
        const char *name;
    } features[] = {
        { box_setup->box->image[0] != '\0', "--image" },
        { box_setup->publishes, "--publish" },
        { policy->read.count > 0, "--read or files.read" },
        { policy->network.rule_count > 0, "--allow or network.rules" },
        { policy->network.service_count > 0, "network.services" },
        { policy->secret_count > 0, "secrets" },
    };
    for (size_t i = 0; i < COUNT(features); i++)
        if (features[i].is_wanted)
            return fail(err, -ENOTSUP,
                        "the wasm tier has only the workspace and standard streams, so no %s; "
                        "leave that out, or use --tier gvisor",
                        features[i].name);
    return 0;
}

/* A module outside the box's copy is mounted read-only for the runtime. WASI does not show it. */
static int prepare(const struct box_setup *box_setup, struct error *err)
{
    TRY(refuse_unsupported(box_setup, err));
    char **module = &box_setup->command->items[0];
    AUTO_FREE char *real = realpath(*module, NULL);
    if (!real || (box_setup->box->has_snapshot && path_within(real, box_setup->box->workspace)))
        return 0;
    if (strlist_add(&box_setup->programs->read, real) < 0)
        return fail_memory(err);
    free(*module);
    *module = take_ptr(&real);
    return 0;
}

static pid_t start(const struct launch *launch, struct error *err)
{
    AUTO_CLOSE int runtime = open(launch->engine->path, O_PATH | O_CLOEXEC);
    if (runtime < 0)
        return fail(err, -errno, "cannot open %s: %m", launch->engine->path);
    TRY(root_plan_mount(launch->plan, ENTRY_LENT, BOX_WASI_RUNTIME, runtime, err));
    AUTO_FREE char *rewriter_path = installed_path("cordon-wasm", err);
    AUTO_CLOSE int rewriter = rewriter_path ? open(rewriter_path, O_PATH | O_CLOEXEC) : -1;
    if (rewriter < 0)
        return fail(err, -errno, "cannot open cordon-wasm beside cordon: %m; reinstall Cordon");
    TRY(root_plan_mount(launch->plan, ENTRY_SYSTEM, BOX_WASM_REWRITER, rewriter, err));
    TRY(root_plan_make(launch->plan, ENTRY_LINK, BOX_WASI_FOLDER, box_inner_path(launch->box),
                       err));
    return process_start(launch, runtimes[0].name, err);
}

const struct tier tier_wasm = {
    "wasm", "wasmer", true, check, start, prepare, .runs_only_modules = true,
};
