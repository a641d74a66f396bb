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
    return target_try_start(target, err);
}

int open_bubblewrap(struct matrix *matrix, struct row *row, struct target *target,
                    struct error *err)
{
    AUTO_FREE char *bwrap = system_program("bwrap");
    if (!bwrap)
        return fail(err, -ENOENT, "bwrap is not installed");
    AUTO(command_free) struct command command = COMMAND_IN(&matrix->lab);
    AUTO_BUF struct buf version = { 0 };
    add_words(&command.argv, WORDS(bwrap, "--version"));
    TRY(command_run(&command, &version, err));
    add_words(&target->prefix,
              WORDS(bwrap, "--unshare-all", "--cap-drop", "ALL", "--new-session",
                    "--die-with-parent", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp",
                    "--ro-bind", matrix->lab.probe, "/cordon-probe", "/cordon-probe"));
    row_note_setup(row, buf_text(&version), target);
    return target->prefix.failed ? fail_memory(err) : target_try_start(target, err);
}

int open_tier(struct matrix *matrix, struct row *row, struct target *target, struct error *err)
{
    struct engine engine = { 0 };
    TRY(product_has_probe(row->tier, err));
    TRY(product_check_tier(row->tier, &matrix->policy, &engine, err));
    TRY(product_on_tier(&matrix->lab, row->tier, &matrix->policy, target, err));
    target->emulates = row->tier->is_machine &&
                       (matrix->emulates || (row->was_asked_for && qemu_try_kvm(NULL) < 0));
    snprintf(row->setup, sizeof row->setup,
             "cordon " CORDON_VERSION "%s%s%s%s: cordon run --tier %s%s%s, with an empty policy",
             target->engine ? ", " : "", target->engine ? target->engine : "",
             target->engine ? " " : "", engine.version, row->tier->name,
             target->emulates ? " --emulate" : "", target->on_scratch ? " --image scratch" : "");
    return target_try_start(target, err);
}

/* A --wrap sandbox may not see the probe's file, so these deliveries are tried in order. */
static const struct delivery_option {
    enum delivery delivery;
    const char *words[5]; /* none for the probe's own path */
} deliveries[] = {
    { DELIVERY_PATH },
    { DELIVERY_DESCRIPTOR, { "/proc/self/fd/3" } },
    { DELIVERY_INPUT,
      { "sh", "-c", "f=$(mktemp) && cat >\"$f\" && chmod +x \"$f\" && \"$f\" \"$@\"; rm -f \"$f\"",
        "sh" } },
};

static int try_delivery(const struct row *row, const struct delivery_option *option,
                        struct target *target, struct error *err)
{
    AUTO_FREE char *installed = installed_path("cordon-probe", err);
    strlist_free(&target->prefix);
    target->delivery = option->delivery;
    add_words(&target->prefix, WORDS("/bin/sh", "-c"));
    /* Trim the end: after a newline, the probe would be a separate command, outside the sandbox. */
    size_t len = strlen(row->wrap);
    while (len > 0 && isspace((unsigned char)row->wrap[len - 1]))
        len--;
    strlist_addf(&target->prefix, "%.*s \"$@\"", (int)len, row->wrap);
    strlist_add(&target->prefix, "sh");
    if (installed)
        add_words(&target->prefix, option->words[0] ? option->words : WORDS(installed));
    return !installed || target->prefix.failed ? fail_memory(err) : target_try_start(target, err);
}

static int try_deliveries(const struct row *row, struct target *target, struct error *err)
{
    struct error later;
    int result = try_delivery(row, &deliveries[0], target, err);
    for (size_t i = 1; i < COUNT(deliveries) && result == -EPIPE; i++)
        if (try_delivery(row, &deliveries[i], target, &later) == 0)
            return 0;
    return result;
}

/* A setuid sandbox, or one that uses sudo, cannot start in the lab's user namespace. */
int open_wrap(struct matrix *matrix, struct row *row, struct target *target, struct error *err)
{
    struct error later;
    snprintf(row->setup, sizeof row->setup, "%s", row->wrap);
    target->may_use_host_network = true;
    int result = try_deliveries(row, target, err);
    if (result != -EPIPE || matrix->lab.users < 0 || !matrix->lab.address_is_hosts)
        return result;
    target->outside = true;
    return try_deliveries(row, target, &later) == 0 ? 0 : result;
}
