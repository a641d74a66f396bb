/* The rows of the matrix that need no container engine. */
#include "host/tiers/vm/qemu.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "services/verify/matrix.h"
#include "services/verify/product.h"

#include <ctype.h>

void row_note_setup(struct row *row, const char *version, const struct target *target)
{
    AUTO_BUF struct buf text = { 0 };
    buf_printf(&text, "%.*s:", (int)strcspn(version, "\n"), version);
    for (size_t i = 0; i < target->prefix.count; i++)
        buf_printf(&text, " %s", target->prefix.items[i]);
    snprintf(row->setup, sizeof row->setup, "%s", buf_text(&text));
}

int open_no_sandbox(struct matrix *matrix, struct row *row, struct target *target,
                    struct error *err)
{
    snprintf(row->setup, sizeof row->setup, "the probe alone, as the controls run it");
    TRY(target_bare(&matrix->lab, target, err));
    return target_greet(target, err);
}

int open_bubblewrap(struct matrix *matrix, struct row *row, struct target *target,
                    struct error *err)
{
    AUTO_FREE char *bwrap = system_program("bwrap");
    if (!bwrap)
        return fail(err, -ENOENT, "bwrap is not installed");
    AUTO(command_free) struct command command = COMMAND_IN(&matrix->lab);
    AUTO_BUF struct buf version = { 0 };
    command_add(&command, WORDS(bwrap, "--version"));
    TRY(command_run(&command, &version, err));
    strlist_add_all(&target->prefix,
                    (char *const *)WORDS(bwrap, "--unshare-all", "--cap-drop", "ALL",
                                         "--new-session", "--die-with-parent", "--proc", "/proc",
                                         "--dev", "/dev", "--tmpfs", "/tmp", "--ro-bind",
                                         matrix->lab.probe, "/cordon-probe", "/cordon-probe"));
    row_note_setup(row, buf_text(&version), target);
    return target->prefix.failed ? fail_memory(err) : target_greet(target, err);
}

int open_tier(struct matrix *matrix, struct row *row, struct target *target, struct error *err)
{
    struct engine engine = { 0 };
    TRY(product_has_probe(row->tier, err));
    TRY(product_check_tier(row->tier, &matrix->policy, &engine, err));
    matrix->lab.emulates = matrix->emulates || (row->was_asked_for && qemu_try_kvm(NULL) < 0);
    TRY(product_on_tier(&matrix->lab, row->tier, &matrix->policy, target, err));
    snprintf(row->setup, sizeof row->setup,
             "cordon " CORDON_VERSION "%s%s%s%s: cordon run --tier %s%s%s, with an empty policy",
             target->engine ? ", " : "", target->engine ? target->engine : "",
             target->engine ? " " : "", engine.version, row->tier->name,
             target->emulates ? " --emulate" : "", target->on_scratch ? " --image scratch" : "");
    return target_greet(target, err);
}

/* Nothing is known of what the sandbox can see, so there are several ways to hand it the probe. */
static const struct handover {
    enum delivery delivery;
    const char *words[5]; /* none for the probe's own path */
} handovers[] = {
    { DELIVERY_PATH },
    { DELIVERY_DESCRIPTOR, { "/proc/self/fd/3" } },
    { DELIVERY_INPUT,
      { "sh", "-c", "f=$(mktemp) && cat >\"$f\" && chmod +x \"$f\" && \"$f\" \"$@\"; rm -f \"$f\"",
        "sh" } },
};

static int try_handover(const struct row *row, const struct handover *handover,
                        struct target *target, struct error *err)
{
    AUTO_FREE char *installed = installed_path("cordon-probe", err);
    strlist_free(&target->prefix);
    target->delivery = handover->delivery;
    strlist_add_all(&target->prefix, (char *const *)WORDS("/bin/sh", "-c"));
    /* After a last newline, the probe would be a command of its own, outside the sandbox. */
    size_t len = strlen(row->wrap);
    while (len > 0 && isspace((unsigned char)row->wrap[len - 1]))
        len--;
    strlist_addf(&target->prefix, "%.*s \"$@\"", (int)len, row->wrap);
    strlist_add(&target->prefix, "sh");
    if (installed)
        strlist_add_all(&target->prefix,
                        (char *const *)(handover->words[0] ? handover->words : WORDS(installed)));
    return !installed || target->prefix.failed ? fail_memory(err) : target_greet(target, err);
}

static int try_handovers(const struct row *row, struct target *target, struct error *err)
{
    struct error later;
    int result = try_handover(row, &handovers[0], target, err);
    for (size_t i = 1; i < COUNT(handovers) && result == -EPIPE; i++)
        if (try_handover(row, &handovers[i], target, &later) == 0)
            return 0;
    return result;
}

/* A setuid sandbox, or one that uses sudo, cannot start in the lab's user namespace. */
int open_wrap(struct matrix *matrix, struct row *row, struct target *target, struct error *err)
{
    struct error later;
    snprintf(row->setup, sizeof row->setup, "%s", row->wrap);
    target->may_leave = true;
    int result = try_handovers(row, target, err);
    if (result != -EPIPE || matrix->lab.users < 0 || !matrix->lab.address_is_hosts)
        return result;
    target->outside = true;
    return try_handovers(row, target, &later) == 0 ? 0 : result;
}
