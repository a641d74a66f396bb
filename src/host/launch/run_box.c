/* Prepares the box that `cordon run` will start: a new box, or a stopped box of the same name. */
#include "host/apply/journal.h"
#include "host/checkpoint/pending.h"
#include "host/diff/unapplied.h"
#include "host/git/repository.h"
#include "host/image/image.h"
#include "host/launch/launch.h"
#include "host/launch/pull.h"
#include "host/launch/setup.h"
#include "host/snapshot/project.h"
#include "host/snapshot/workspace.h"
#include "host/tiers/layer_guard.h"
#include "lib/base/path.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/base/work_tree.h"

#include <sys/stat.h>

char *start_folder(const struct box *box)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    return here && path_within(here, box->workspace) ? take_ptr(&here) : NULL;
}

static int choose_command(const struct run *run, struct strlist *argv, struct error *err)
{
    if (argv->count == 0)
        strlist_add_all(argv, run->policy->command.items);
    if (argv->count == 0)
        strlist_add(argv, image_shell(run->state, run->box));
    return argv->failed ? fail_memory(err) : 0;
}

/* Leaves TEXT out if one of the first CHOSEN ports leads to the same port of the box. */
static int add_port(const char *text, size_t chosen, struct handoff *handoff, struct error *err)
{
    struct published_port port;
    if (parse_published(text, &port.host, &port.box) < 0)
        return fail(err, -EINVAL, "--publish takes HOSTPORT:BOXPORT, such as 8080:80, not '%s'",
                    text);
    for (size_t i = 0; i < chosen; i++)
        if (handoff->published[i].box == port.box)
            return 0;
    struct published_port *added = ARRAY_APPEND(handoff->published, handoff->published_count);
    if (!added)
        return fail_memory(err);
    *added = port;
    return 0;
}

/* A flag replaces the policy's entry, so that a second box can have another port of the host. A
 * server's boxes all have one policy, and would contend for its ports. */
static int choose_ports(const struct run_flags *flags, struct run *run, struct error *err)
{
    for (size_t i = 0; i < flags->publish.count; i++)
        TRY(add_port(flags->publish.items[i], 0, &run->handoff, err));
    for (size_t i = 0; !flags->no_publish && !flags->served && i < run->policy->publish.count; i++)
        TRY(add_port(run->policy->publish.items[i], flags->publish.count, &run->handoff, err));
    return 0;
}

int run_prepare_tier(struct run *run, struct error *err)
{
    TRY(run->tier->check(run->state, run->policy, &run->engine, err));
    struct strlist *argv = &run->handoff.command.argv;
    bool publishes = run->handoff.published_count > 0;
    const struct box_setup setup = {
        run->state, run->box, run->policy, &run->engine, argv, &run->programs, publishes,
    };
    if (run->tier->prepare)
        TRY(run->tier->prepare(&setup, err));
    return text_copy(run->box->tier, sizeof run->box->tier, run->tier->name);
}

/* A box that starts again keeps its image, unless a flag or a new policy names one. STORED is its
 * earlier policy, or NULL. This process holds the image until it ends or becomes the monitor. */
static int choose_image(const struct run_flags *flags, const struct policy *stored, struct run *run,
                        struct error *err)
{
    const char *named = run->policy->system.image;
    bool is_old = named && run->box->image[0] && stored && stored->system.image &&
                  text_equal(named, stored->system.image);
    const char *source = flags->image ?: is_old ? NULL : named;
    char before[sizeof run->box->image];
    text_copy(before, sizeof before, run->box->image);
    TRY(source ? image_obtain(run->state, run->policy, source, false, run->box, err) : 0);
    if (stored && !text_equal(before, run->box->image) &&
        faccessat(run->box->fd, SYSTEM_FOLDER, F_OK, 0) == 0)
        return fail(
            err, -EINVAL,
            "what root installed in box %s would not work on another image; start a new box",
            run->box->name);
    return 0;
}

/* A box that starts again keeps what its set-up built, unless it gets another set-up or image. */
static int choose_system(const struct run_flags *flags, const struct policy *stored,
                         struct run *run, struct error *err)
{
    struct box *box = run->box;
    const struct box before = *box;
    TRY(choose_image(flags, stored, run, err));
    if (run->policy->system.setup.run.count == 0 ||
        (stored && box->setup[0] && text_equal(box->image, before.image) &&
         setup_is_same(stored, run->policy)))
        return 0;
    if (stored && faccessat(box->fd, SYSTEM_FOLDER, F_OK, 0) == 0)
        return fail(
            err, -EINVAL,
            "what root installed in box %s would not work on another set-up; start a new box",
            box->name);
    return setup_obtain(run->state, run->policy, (struct setup_options){ .output = -1 }, box, err);
}

/* Runs before the workspace is copied, so that a missing program or engine is reported early. */
static int prepare_image_and_tier(const struct run_flags *flags, const struct policy *stored,
                                  struct run *run, struct error *err)
{
    TRY(choose_ports(flags, run, err));
    TRY(tier_find(run->policy->tier, &run->tier, err));
    TRY(tier_check_system(run->tier, run->policy, err));
    run->box->emulates |= flags->emulate;
    TRY(choose_system(flags, stored, run, err));
    struct strlist *argv = &run->handoff.command.argv;
    TRY(choose_command(run, argv, err));
    TRY(agent_find_programs(run->policy, run->box->workspace, argv->items[0], &run->programs, err));
    return run_prepare_tier(run, err);
}

static int read_mode(const char *mode, bool *has_snapshot, struct error *err)
{
    *has_snapshot = !mode || text_equal(mode, "snapshot");
    if (!*has_snapshot && !text_equal(mode, "none"))
        return fail(err, -EINVAL, "--workspace-mode is 'snapshot' or 'none', not '%s'", mode);
    return 0;
}

/* True for a name directly in /home or in the user's home, where an empty folder hides nothing. */
static bool is_in_homes(const struct state *state, const char *path)
{
    const char *name = path ? path_within(path, state->home) : NULL;
    if (path && !name)
        name = path_within(path, "/home");
    return name && name[0] && name[0] != '.' && !strchr(name, '/');
}

/* Sets the box's workspace, and *ROOT to a descriptor for it if it is to be copied. */
static int choose_workspace(const struct run_flags *flags, const struct run *run, int *root,
                            struct error *err)
{
    struct box *box = run->box;
    TRY(read_mode(flags->workspace_mode, &box->has_snapshot, err));
    AUTO_FREE char *located = NULL;
    if (!flags->workspace)
        TRY(workspace_locate(&located, err));
    *root = state_open_shareable(run->state, flags->workspace ? flags->workspace : located,
                                 "workspace", &box->workspace, err);
    /* With no copy, the workspace is an empty folder and exposes nothing, so any path will do. */
    if (*root == -EPERM && !box->has_snapshot && !flags->workspace) {
        box->workspace = path_join(run->state->home, "workspace");
        return box->workspace ? 0 : fail_memory(err);
    }
    if (*root == -ENOENT && !box->has_snapshot && is_in_homes(run->state, flags->workspace)) {
        box->workspace = strdup(flags->workspace);
        return box->workspace ? 0 : fail_memory(err);
    }
    TRY(*root);
    struct stat status;
    if (fstat(*root, &status) < 0 || !S_ISDIR(status.st_mode))
        return fail(err, -ENOTDIR, "the workspace %s is not a folder", box->workspace);
    return 0;
}

static int create_box(const struct run_flags *flags, struct run *run, struct error *err)
{
    struct box *box = run->box;
    if (flags->name && (!flags->name[0] || text_copy(box->name, sizeof box->name, flags->name) < 0))
        return fail(err, -EINVAL, "a box's name has 1 to %d characters", BOX_NAME_MAX);
    AUTO_CLOSE int root = -1;
    TRY(choose_workspace(flags, run, &root, err));
    TRY(policy_gather(run->state, box->workspace, &flags->policy, run->policy, err));
    TRY(prepare_image_and_tier(flags, NULL, run, err));
    box->is_half_made = true;
    TRY(box_create(run->state, box, err));
    run->handoff.is_new = true;
    /* A VM gets no layers, because its guest could not remove a layer's folder. */
    bool with_layers = !run->tier->is_machine && layer_guard_is_possible();
    TRY(box->has_snapshot ? journal_recover(run->state, box, err) : 0);
    TRY(workspace_create(run->state, box, root, run->policy, with_layers, &run->hidden, err));
    TRY(agent_fill_home(run->state, box, run->policy, err));
    return policy_save(box, run->policy, err);
}

static int check_same_workspace(const struct run_flags *flags, const struct box *box,
                                struct error *err)
{
    bool has_snapshot;
    TRY(read_mode(flags->workspace_mode, &has_snapshot, err));
    AUTO_FREE char *named = flags->workspace ? realpath(flags->workspace, NULL) : NULL;
    if ((flags->workspace && !(named && text_equal(named, box->workspace))) ||
        (flags->workspace_mode && has_snapshot != box->has_snapshot))
        return fail(err, -EEXIST,
                    "the name %s is in use by a box on another workspace, %s; choose another name, "
                    "or `cordon rm %s`",
                    box->name, box->workspace, box->name);
    return 0;
}

static bool is_repository(const char *folder)
{
    AUTO(repository_free) struct repository repository = { 0 };
    return repository_find(folder, &repository) == 0;
}

/* False if WORKSPACE is in the current work tree, or is a plain folder that holds that tree. */
static bool is_in_other_work_tree(const char *workspace)
{
    AUTO_FREE char *here = NULL;
    AUTO_FREE char *own = work_tree_around(workspace);
    return own && workspace_locate(&here, NULL) == 0 && is_repository(here) &&
           !text_equal(here, own) && (is_repository(own) || !path_within(here, workspace));
}

/* Reusing a name in another project must not start that project's task in this box. */
static int check_same_project(const struct run_flags *flags, const struct box *box,
                              struct error *err)
{
    if (!flags->workspace && is_in_other_work_tree(box->workspace))
        return fail(err, -EEXIST,
                    "the name %s is in use by a box of another project, %s; choose another name, "
                    "or start that box from there",
                    box->name, box->workspace);
    /* The project's folder may be gone, or on a fleet's node never have existed. Another project at
     * that path matters only if the user is in it, or if the box's layers would show its files. */
    AUTO_FREE char *here = getcwd(NULL, 0);
    AUTO(origin_free) struct origin origin = { 0 };
    TRY(origin_load(box->fd, &origin, err));
    bool matters = origin.layers.count > 0 || (here && path_within(here, box->workspace));
    return matters && project_check(box, err) == -ESTALE ? -ESTALE : 0;
}

/* Refuses a new read path that would be mounted over the box's own files at every later start. */
static int check_covers_nothing(const struct run *run, const struct policy *stored,
                                struct error *err)
{
    const struct box *box = run->box;
    const struct strlist *paths = &run->policy->read;
    for (size_t i = 0; i < paths->count; i++) {
        AUTO_FREE char *real = realpath(paths->items[i], NULL);
        const char *inner = real ? path_within(real, box->workspace) : NULL;
        AUTO_CLOSE int copy = open_beneath(box->fd, COPY_FOLDER, O_PATH | O_DIRECTORY);
        AUTO_CLOSE int own = inner && inner[0] ? open_beneath(copy, inner, O_PATH) : -ENOENT;
        if (own != -ENOENT && !strlist_has(&stored->read, paths->items[i]))
            return fail(err, -EINVAL,
                        "the read path %s would cover what box %s has there; lend a copy from "
                        "outside the workspace, or start a new box",
                        paths->items[i], box->name);
    }
    return 0;
}

static int restart_box(const struct run_flags *flags, struct run *run, struct error *err)
{
    struct box *box = run->box;
    if (box->lock < 0 && box_claim(box, err) < 0)
        return err->code != -EBUSY
                   ? error_code(err->code)
                   : fail(err, -EBUSY,
                          "the name %s is in use by a running box; join it with "
                          "`cordon exec %s` or `cordon attach %s`, or choose another",
                          box->name, box->name, box->name);
    TRY(check_same_workspace(flags, box, err));
    TRY(check_same_project(flags, box, err));
    TRY(pending_settle(box, err));
    TRY(flags->remove ? journal_recover(run->state, box, err) : 0);
    if (flags->remove && workspace_refuse_unapplied(run->state, box, err) < 0)
        return fail_advising(err, "--rm would discard that, so leave it out");
    TRY(policy_restore(run->state, box, &flags->policy, run->policy, err));
    AUTO(policy_free) struct policy stored = { 0 };
    TRY(policy_load(box, &stored, err));
    TRY(check_covers_nothing(run, &stored, err));
    TRY(workspace_check_newly_hidden(box, &stored, run->policy, err));
    TRY(prepare_image_and_tier(flags, &stored, run, err));
    if (project_is_at_other_commit(box))
        say("your project is at another commit than box %s was given; `cordon sync %s` brings it "
            "in",
            box->name, box->name);
    return agent_update_home(run->state, box, &stored, run->policy, err);
}

int run_prepare_box(const struct run_flags *flags, struct run *run, struct error *err)
{
    if (run->box->lock >= 0)
        return restart_box(flags, run, err);
    int found = flags->name ? box_find_named(run->state, flags->name, run->box, err) : -ENOENT;
    if (found == -ENOENT)
        return create_box(flags, run, err);
    return found < 0 ? found : restart_box(flags, run, err);
}
