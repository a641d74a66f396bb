/* The container rows of the matrix. The image holds only the probe, and nothing is pulled. */
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "services/verify/matrix.h"
#include "services/verify/product.h"

#define ROOTS_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static int run_engine(const struct containers *containers, const struct lab *lab,
                      const char *const *words, struct buf *out, struct error *err)
{
    AUTO(command_free) struct command command = COMMAND_IN(lab);
    command.outside = containers->outside;
    strlist_add_all(&command.argv, containers->program.items);
    add_words(&command.argv, words);
    return command_run(&command, out, err);
}

static char *find_engine(const char *asked_for)
{
    if (asked_for)
        return strchr(asked_for, '/') ? realpath(asked_for, NULL) : system_program(asked_for);
    return system_program("podman") ?: system_program("docker");
}

/* Root's podman needs no daemon or login session, so it can run entirely in the lab. Its storage
 * goes in /tmp because podman refuses a long path. */
static int keep_podman_in_lab(struct containers *containers, struct lab *lab, struct error *err)
{
    const char *folder = lab_folder_in(lab, "/tmp");
    if (!folder)
        return fail(err, -errno, "cannot make a folder for podman in /tmp: %m");
    strlist_addf(&containers->program, "--root=%s/root", folder);
    strlist_addf(&containers->program, "--runroot=%s/run", folder);
    strlist_addf(&containers->program, "--tmpdir=%s/tmp", folder);
    strlist_addf(&containers->program, "--network-config-dir=%s/networks", folder);
    add_words(&containers->program,
              WORDS("--storage-driver=vfs", "--cgroup-manager=cgroupfs", "--events-backend=none"));
    return 0;
}

static bool is_remote(const char *variable)
{
    const char *url = getenv(variable);
    return url && url[0] && !text_after(url, "unix:");
}

static int choose_engine(struct containers *containers, struct lab *lab, struct error *err)
{
    AUTO_FREE char *engine = find_engine(containers->asked_for);
    if (!engine)
        return fail(err, -ENOENT, "%s is installed",
                    containers->asked_for ? "no such --engine" : "neither podman nor docker");
    containers->is_podman = text_after(path_name(engine), "podman");
    if (is_remote(containers->is_podman ? "CONTAINER_HOST" : "DOCKER_HOST"))
        return fail(err, -EREMOTE, "the engine is on another machine, and the canaries are here");
    containers->outside = !containers->is_podman || geteuid() != 0;
    if (containers->outside && !lab->address_is_hosts)
        return fail(err, -ENETDOWN, "%s uses the host's network, which has no address for a canary",
                    path_name(engine));
    /* Podman's network plug-ins look for iptables in PATH. */
    if (!containers->outside)
        add_words(&containers->program, WORDS("/usr/bin/env", "PATH=" ROOTS_PATH));
    strlist_add(&containers->program, engine);
    if (!containers->outside)
        TRY(keep_podman_in_lab(containers, lab, err));
    return containers->program.failed ? fail_memory(err) : 0;
}

static int make_image(struct containers *containers, const struct lab *lab, struct error *err)
{
    AUTO_FREE char *tar = system_program("tar");
    AUTO_FREE char *archive = path_join(lab->path, "image.tar");
    AUTO(command_free) struct command pack = COMMAND_IN(lab);
    if (!tar || !archive)
        return fail(err, -ENOENT, "tar is not installed");
    add_words(&pack.argv, WORDS(tar, "--owner=0", "--group=0", "-cf", archive, "-C", lab->lent,
                                "cordon-probe"));
    TRY(command_run(&pack, NULL, err));
    char name[sizeof containers->image];
    snprintf(name, sizeof name, "localhost/cordon-probe:%s", token_new().text);
    TRY(run_engine(containers, lab, WORDS("import", archive, name), NULL, err));
    return text_copy(containers->image, sizeof containers->image, name);
}

static int prepare_engine(struct containers *containers, struct lab *lab, struct error *err)
{
    AUTO_BUF struct buf version = { 0 };
    TRY(choose_engine(containers, lab, err));
    TRY(run_engine(containers, lab, WORDS("--version"), &version, err));
    snprintf(containers->version, sizeof containers->version, "%s", buf_text(&version));
    return make_image(containers, lab, err);
}

/* Starts the target's command with the engine. The first row to get here prepares the engine. */
static int prefix_begin(struct matrix *matrix, struct target *target, struct error *err)
{
    struct containers *containers = &matrix->containers;
    if (!containers->image[0] && !containers->failure.code)
        prepare_engine(containers, &matrix->lab, &containers->failure);
    if (!containers->image[0])
        return fail(err, containers->failure.code, "%s", containers->failure.text);
    target->outside = target->may_use_host_network = containers->outside;
    strlist_add_all(&target->prefix, containers->program.items);
    return 0;
}

static int prefix_finish(const struct matrix *matrix, struct row *row, struct target *target,
                         const char *const *options, struct error *err)
{
    add_words(&target->prefix, WORDS("run", "--rm", "--interactive", "--pull=never"));
    /* Podman's default limits may be above this machine's hard limits. */
    if (matrix->containers.is_podman)
        add_words(&target->prefix, WORDS("--ulimit=nofile=1024", "--ulimit=nproc=4096"));
    add_words(&target->prefix, options);
    if (row->is_hardened)
        add_words(&target->prefix, WORDS("--network", "none", "--cap-drop", "ALL", "--read-only",
                                         "--security-opt", "no-new-privileges"));
    add_words(&target->prefix, WORDS(matrix->containers.image, "/cordon-probe"));
    row_note_setup(row, matrix->containers.version, target);
    return target->prefix.failed ? fail_memory(err) : target_try_start(target, err);
}

/* runc is Docker's runtime, and works with cgroup layouts that crun refuses. */
int open_container(struct matrix *matrix, struct row *row, struct target *target, struct error *err)
{
    AUTO_FREE char *runc = system_program("runc");
    TRY(prefix_begin(matrix, target, err));
    if (matrix->containers.is_podman && runc)
        strlist_addf(&target->prefix, "--runtime=%s", runc);
    return prefix_finish(matrix, row, target, NULL, err);
}

int open_gvisor_container(struct matrix *matrix, struct row *row, struct target *target,
                          struct error *err)
{
    TRY(prefix_begin(matrix, target, err));
    /* Docker can use only a runtime that is configured in its daemon. */
    if (!matrix->containers.is_podman)
        return prefix_finish(matrix, row, target, WORDS("--runtime=runsc"), err);
    struct engine runsc = { 0 };
    TRY(product_check_tier(&tier_gvisor, &matrix->policy, &runsc, err));
    strlist_addf(&target->prefix, "--runtime=%s", runsc.path);
    add_words(&target->prefix,
              WORDS("--runtime-flag=network=none", "--runtime-flag=ignore-cgroups"));
    return prefix_finish(matrix, row, target, NULL, err);
}

void containers_close(struct containers *containers, const struct lab *lab)
{
    struct error err;
    if (containers->image[0] && containers->outside &&
        run_engine(containers, lab, WORDS("rmi", "--force", containers->image), NULL, &err) < 0)
        say("cannot remove the image %s: %s", containers->image, err.text);
    strlist_free(&containers->program);
}
