#include "host/tiers/engine.h"

#include "lib/base/child.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <stdio.h>
#include <sys/stat.h>

#define VERSION_TIMEOUT_MS 30000
#define FIX "run `scripts/setup --all-tiers`, or install %s and name it under `engines: {%s: PATH}`"

static int query_version(const struct engine_kind *kind, struct engine *engine, struct error *err)
{
    char *const argv[] = { (char *)kind->name, "--version", NULL };
    /* Wasmer would otherwise make a folder in the user's home before it answers. */
    static char *const envp[] = { "WASMER_DIR=/", NULL };
    AUTO_BUF struct buf output = { .limit = 4 * KIB };
    const struct spawn how = { engine->path, argv, envp, .prepare = kind->prepare };
    int code = child_run(&how, &output, VERSION_TIMEOUT_MS, err);
    const char *version = text_after(buf_text(&output), kind->version_prefix);
    if (code != 0 || !version)
        return fail(err, -ENOEXEC, "%s does not answer as %s does", engine->path, kind->name);
    snprintf(engine->version, sizeof engine->version, "%.*s", (int)strcspn(version, "\n"), version);
    return 0;
}

/* Running `--version` takes a fifth of a box's start, so it is cached until the file changes. */
int engine_read_version(const struct state *state, const struct engine_kind *kind,
                        struct engine *engine, struct error *err)
{
    struct stat status;
    if (stat(engine->path, &status) < 0)
        return fail(err, -errno, "cannot use %s at %s: %m", kind->name, engine->path);
    if (!kind->version_prefix)
        return 0;
    char cache[NAME_MAX];
    snprintf(cache, sizeof cache, "%s-version", kind->name);
    AUTO_BUF struct buf record = { 0 };
    AUTO_BUF struct buf cached = { .limit = KIB };
    buf_printf(&record, "%ju %ju %jd.%ld ", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino,
               (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    if (record.failed)
        return fail_memory(err);
    file_read(state->fd, cache, &cached);
    const char *cached_version = text_after(buf_text(&cached), buf_text(&record));
    if (cached_version && cached_version[0] &&
        text_copy(engine->version, sizeof engine->version, cached_version) == 0)
        return 0;
    TRY(query_version(kind, engine, err));
    if (buf_add_text(&record, engine->version) == 0)
        file_replace(state->fd, cache, record.data, record.len, SURVIVES_KILL);
    return 0;
}

int engine_find(const struct state *state, const struct policy *policy,
                const struct engine_kind *kind, struct engine *engine, struct error *err)
{
    *engine = (struct engine){ 0 };
    AUTO_FREE char *bundled = installed_path(kind->name, err);
    if (!bundled)
        return error_code(err->code);
    const char *path = policy ? strmap_get(&policy->engines, kind->name) : NULL;
    if (!path && access(bundled, F_OK) == 0)
        path = bundled;
    for (size_t i = 0; !path && i < COUNT(kind->paths) && kind->paths[i]; i++)
        if (access(kind->paths[i], F_OK) == 0)
            path = kind->paths[i];
    if (!path)
        return fail(err, -ENOENT, "%s is not installed as %s; " FIX, kind->name, kind->paths[0],
                    kind->package, kind->name);
    text_copy(engine->path, sizeof engine->path, path);
    if (engine_read_version(state, kind, engine, err) < 0)
        return fail_advising(err, FIX, kind->package, kind->name);
    return 0;
}
