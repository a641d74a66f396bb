/* One task on a node: makes a box from the seed, has `cordon run` run it, and packs the result. */
#include "host/agents/agent.h"
#include "host/audit/audit_read.h"
#include "host/config/policy_sources.h"
#include "host/state/removal.h"
#include "lib/base/fd.h"
#include "lib/base/options.h"
#include "lib/base/say.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/policy/merge.h"
#include "lib/policy/narrow.h"
#include "services/fleet/node.h"
#include "services/fleet/seed.h"
#include "services/fleet/tasks.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/stat.h>

#define SEED_INTERVAL_US 100000

struct work {
    struct node_store store;
    size_t number;
    int seed;
    int result; /* the task's folder */
    json_t *plan;
    struct box box;
    char first_errors[KIB]; /* the start of the standard error of `cordon run` */
    bool box_started;
    bool keeps_box; /* the box may hold work that is not in the result */
    FILE *log;
};

static volatile sig_atomic_t running_pid, is_stopped;

static void work_free(struct work *work)
{
    box_close(&work->box);
    json_decref(work->plan);
    close_fd(&work->seed);
    close_fd(&work->result);
    node_store_close(&work->store);
}

static const json_t *task_of(const struct work *work)
{
    return json_array_get(json_object_get(work->plan, "tasks"), work->number);
}

/* Merges SENT over the node's own policy.yaml, whose deny rules, restrictions on models and
 * tools, and program paths still hold. */
static int merge_policy(const struct state *state, const json_t *sent, struct policy *policy,
                        struct error *err)
{
    static const struct source submitter = { MAY_CONFIGURE_HOST | MAY_DESCRIBE_AGENT };
    AUTO_NODE struct node document = { 0 };
    AUTO(policy_free) struct policy own = { 0 };
    /* The state folder serves as the workspace here, because it holds no project's files. */
    TRY(policy_gather(state, state->path, &(struct policy_flags){ 0 }, policy, err));
    TRY(node_from_json(sent, "the submitter's policy", &document, err));
    TRY(policy_copy(policy, &own, err));
    TRY(policy_merge(policy, &document, &submitter, err));
    return policy_narrow_models(policy, &own, err);
}

static int make_box(struct work *work, struct error *err)
{
    const struct state *state = &work->store.state;
    struct box *box = &work->box;
    AUTO(policy_free) struct policy policy = { 0 };
    TRY(json_read_file(work->seed, PLAN_FILE, &work->plan, err));
    const char *name = json_text_at(task_of(work), "name");
    const char *workspace = json_text_at(work->plan, "workspace");
    if (!name || !workspace)
        return fail(err, -EBADMSG, "the batch has no task %zu", work->number);
    TRY(merge_policy(state, json_object_get(work->plan, "policy"), &policy, err));
    TRY(seed_unpack(work->seed, err));
    snprintf(box->name, sizeof box->name, "%.36s" NODE_BOX_MARK "%zu", name, work->store.batch,
             work->number);
    box->has_snapshot = true;
    if (!(box->workspace = strdup(workspace)))
        return fail_memory(err);
    TRY(box_create(state, box, err));
    TRY(seed_populate(work->seed, box, err));
    TRY(agent_fill_home(state, box, &policy, err));
    TRY(policy_save(box, &policy, err));
    return seed_complete(work->seed, box, err);
}

static void forward_signal(int number)
{
    is_stopped = true;
    if (running_pid > 0)
        kill(running_pid, number);
}

/* Reads until the end, so that the box never waits to write, but keeps only the start. */
static void read_errors(struct work *work, int errors)
{
    char piece[16 * KIB];
    size_t len = 0;
    for (ssize_t got; (got = read(errors, piece, sizeof piece)) > 0;) {
        size_t kept = MIN((size_t)got, sizeof work->first_errors - 1 - len);
        memcpy(work->first_errors + len, piece, kept);
        len += kept;
    }
}

/* The engine's folder may lie in a git work tree, which `cordon run` would take for the project. */
static int leave_folder(void *context, struct error *err)
{
    return chdir("/") < 0 ? fail(err, -errno, "cannot leave the task's folder: %m") : 0;
}

/* The box's output stays out of the engine's logs, which others may read. */
static int run_box(struct work *work, struct error *err)
{
    AUTO_STRLIST struct strlist argv = { 0 };
    AUTO_CLOSE int errors_reader = -1;
    AUTO_CLOSE int errors = -1;
    /* The submitter has read the project's policy. A file at that path here is a different one. */
    strlist_add_all(&argv, (char *const[]){ "cordon", "run", "--no-project-policy", "--no-publish",
                                            "--name", work->box.name, "--", NULL });
    if (json_to_strlist(json_object_get(task_of(work), "command"), &argv) < 0 ||
        fd_pipe(&errors_reader, &errors) < 0)
        return fail_memory(err);
    close_fd(&work->box.lock);
    const struct spawn how = {
        .argv = argv.items,
        .envp = environ,
        .fds = (const int[]){ -1, -1, errors },
        .fd_count = 3,
        .own_session = true,
        .prepare = leave_folder,
    };
    pid_t pid = spawn(&how, err);
    TRY(pid);
    running_pid = pid;
    if (is_stopped)
        forward_signal(SIGTERM);
    close_fd(&errors);
    read_errors(work, errors_reader);
    running_pid = 0;
    return spawn_wait(pid);
}

static int copy_record(void *context, json_t *record, struct error *err)
{
    struct work *work = context;
    work->box_started |= record_is(record, "selfcheck");
    if (json_dumpf(record, work->log, JSON_COMPACT | JSON_ENSURE_ASCII) < 0 ||
        fputc('\n', work->log) < 0)
        return fail(err, -errno, "cannot copy the audit log: %m");
    return 0;
}

/* Only this node has the key to verify the box's audit log. */
static int copy_log(struct work *work, struct error *err)
{
    if (audit_size(&work->store.state, work->box.id) == 0)
        return 0;
    AUTO_CLOSE int fd = create_beneath(work->result, NODE_LOG, O_WRONLY | O_EXCL, 0600);
    if (fd < 0 || !(work->log = fdopen(fd, "w")))
        return fail(err, fd < 0 ? fd : -errno, "cannot copy the audit log: %m");
    take_fd(&fd);
    struct audit_verdict verdict;
    int result = audit_verify(&work->store.state, work->box.id, copy_record, work, &verdict, err);
    if (fclose(work->log) != 0 && result == 0)
        return fail(err, -errno, "cannot copy the audit log: %m");
    return result;
}

static int pack_result(struct work *work, struct error *err)
{
    TRY(box_claim(&work->box, err));
    AUTO_CLOSE int copy = open_beneath(work->box.fd, COPY_FOLDER, O_PATH | O_DIRECTORY);
    AUTO_CLOSE int before = open_beneath(work->seed, COPY_FOLDER, O_PATH | O_DIRECTORY);
    if (before < 0)
        return fail(err, before, "cannot open the snapshot: %m");
    TRY(tree_pack(copy, before, work->box.uid, work->result, CHANGES_TREE, err));
    renameat(work->box.fd, OUTPUT_NEWER, work->result, OUTPUT_NEWER);
    renameat(work->box.fd, OUTPUT_OLDER, work->result, OUTPUT_OLDER);
    for (const char *const *name = result_files; *name; name++) {
        AUTO_CLOSE int fd = open_beneath(work->result, *name, O_RDONLY);
        if (fd >= 0 && fdatasync(fd) < 0)
            return fail(err, -errno, "cannot keep the result: %m");
    }
    return 0;
}

/* Gives the command's exit code. */
static int do_task(struct work *work, struct error *err)
{
    TRY(make_box(work, err));
    int code = run_box(work, err);
    TRY(code);
    work->keeps_box = true;
    TRY(copy_log(work, err));
    if (!work->box_started) {
        const char *said = text_after(work->first_errors, "cordon: ") ?: work->first_errors;
        const char *why = is_stopped ? "it was stopped" : said;
        work->keeps_box = false;
        return fail(err, -EIO, "its box did not start: %.*s", (int)strcspn(why, "\n"), why);
    }
    TRY(pack_result(work, err));
    work->keeps_box = false;
    return code;
}

static int finish_task(struct work *work, struct error *err)
{
    struct error why;
    int code = do_task(work, &why);
    if (work->keeps_box)
        error_suffix(&why, "its work stays on the node, as box %s", work->box.name);
    AUTO_JSON *result = code < 0 ? json_pack("{s:o}", "failure", json_lossy(why.text))
                                 : json_pack("{s:i, s:s}", "exit_code", code, "box", work->box.id);
    TRY(json_write_file(work->result, RESULT_FILE, result, SURVIVES_POWER_LOSS, err));
    return work->keeps_box || work->box.fd < 0
               ? 0
               : workspace_discard(&work->store.state, &work->box, err);
}

/* A failure is saved apart from the results, because only the claim's holder may write a result. */
static int claim(const struct work *work, struct error *err)
{
    int result = cluster_claim_own(work->store.batch, work->number, err);
    if (result == 0 || result == -EEXIST)
        return result;
    char name[40];
    snprintf(name, sizeof name, "%zu" UNCLAIMED_SUFFIX, work->number);
    error_prefix(err, "it could not be claimed");
    file_replace(work->store.dir, name, err->text, strlen(err->text), SURVIVES_KILL);
    return result;
}

/* Only one process can make the task's folder, so a restarted process never runs the task again. */
static int mark_start(struct work *work, struct error *err)
{
    char name[24];
    snprintf(name, sizeof name, "%zu", work->number);
    if (mkdirat(work->store.dir, name, 0700) < 0)
        return fail(
            err, -errno,
            errno == EEXIST ? "task %s was started here before" : "cannot start task %s: %m", name);
    work->result = open_beneath(work->store.dir, name, O_RDONLY | O_DIRECTORY);
    if (work->result < 0 || fsync(work->store.dir) < 0)
        return fail(err, -errno, "cannot start task %s: %m", name);
    return 0;
}

/* An engine that restarts may forget a process, and start a second one for the same task. The
 * second waits for this lock: if it ended first, the task would count as over. */
static int lock_task(const struct work *work, struct error *err)
{
    char name[40];
    snprintf(name, sizeof name, "%zu.lock", work->number);
    int lock = file_lock(work->store.dir, name);
    return lock < 0 ? fail(err, lock, "cannot start task %zu: %m", work->number) : lock;
}

static int take_task(struct work *work, char **argv, struct error *err)
{
    uint64_t first, offset;
    TRY(node_store_open(&work->store, argv, err));
    if (!argv[3] || !argv[4] || parse_number(argv[3], TASKS_MAX, &first) < 0 ||
        parse_number(argv[4], TASKS_MAX, &offset) < 0)
        return fail(err, -EINVAL, "the task has no number");
    work->number = first + offset;
    if (!text_equal(argv[5] ?: "", TASK_AGAIN))
        TRY(claim(work, err));
    while ((work->seed = open_beneath(work->store.dir, SEED_FOLDER, O_RDONLY | O_DIRECTORY)) ==
           -ENOENT)
        usleep(SEED_INTERVAL_US);
    if (work->seed < 0)
        return fail(err, work->seed, "cannot open the snapshot: %m");
    AUTO_CLOSE int lock = lock_task(work, err);
    TRY(lock);
    sigaction(SIGTERM, &(struct sigaction){ .sa_handler = forward_signal, .sa_flags = SA_RESTART },
              NULL);
    TRY(mark_start(work, err));
    return finish_task(work, err);
}

int verb_node_task(char **argv)
{
    AUTO(work_free)
    struct work work = { NODE_STORE_INIT, .seed = -1, .result = -1, .box = BOX_INIT };
    struct error err;
    return take_task(&work, argv, &err) < 0 ? say_error(&err, EXIT_CORDON_FAILED) : 0;
}
