#include "tiers/runsc.h"

#include "base/spawn.h"
#include "base/text.h"

#include <sys/stat.h>

#define VERSION_CACHE "runsc-version"
#define VERSION_TIMEOUT_MS 30000
#define FIX "run scripts/setup, or install a newer one and name it under `engines: {runsc: PATH}`"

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

static int ask_version(struct engine *engine, struct error *err)
{
    char *const argv[] = { "runsc", "--version", NULL };
    AUTO_BUF struct buf said = { .limit = 4 * KIB };
    int code = spawn_capture(&(struct spawn){ engine->path, argv }, &said, VERSION_TIMEOUT_MS, err);
    const char *version = text_after(buf_text(&said), "runsc version ");
    if (code != 0 || !version)
        return fail(err, -ENOEXEC, "%s does not answer as runsc does; " FIX, engine->path);
    snprintf(engine->version, sizeof engine->version, "%.*s", (int)strcspn(version, "\n"), version);
    return 0;
}

/* Asking takes a fifth of a box's start, so the answer is kept for as long as the file is the same.
 */
static int read_version(const struct state *state, struct engine *engine, struct error *err)
{
    struct stat status;
    if (stat(engine->path, &status) < 0)
        return fail(err, -errno, "cannot use runsc at %s: %m; " FIX, engine->path);
    AUTO_BUF struct buf record = { 0 };
    AUTO_BUF struct buf cached = { .limit = KIB };
    buf_printf(&record, "%ju %ju %jd.%ld ", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino,
               (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    if (record.failed)
        return fail_memory(err);
    file_read(state->fd, VERSION_CACHE, &cached);
    const char *known = text_after(buf_text(&cached), buf_text(&record));
    if (known && known[0] && text_copy(engine->version, sizeof engine->version, known) == 0)
        return 0;
    TRY(ask_version(engine, err));
    if (buf_add_text(&record, engine->version) == 0)
        file_replace(state->fd, VERSION_CACHE, record.data, record.len, SURVIVES_KILL);
    return 0;
}

static int try_runsc(const struct state *state, const char *path, struct engine *engine,
                     struct error *err)
{
    *engine = (struct engine){ 0 };
    text_copy(engine->path, sizeof engine->path, path);
    TRY(read_version(state, engine, err));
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
    AUTO_FREE char *beside = installed_path("runsc", err);
    if (!beside)
        return error_code(err->code);
    const char *const places[] = { beside, "/usr/local/bin/runsc", "/usr/bin/runsc" };
    int result =
        fail(err, -ENOENT,
             "the gvisor tier needs runsc %d or newer, and there is none beside Cordon, in "
             "/usr/local/bin or in /usr/bin; " FIX,
             RUNSC_OLDEST);
    for (size_t i = 0; i < COUNT(places) && result < 0; i++)
        if (access(places[i], F_OK) == 0)
            result = try_runsc(state, places[i], engine, err);
    return result;
}
