#include "services/fleet/submit.h"

#include "host/tiers/tier.h"
#include "lib/base/say.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/base/work_tree.h"
#include "services/fleet/seed.h"
#include "services/fleet/tasks.h"

#define DEFAULT_MEGAHERTZ "500"
#define MEGAHERTZ_MAX 1000000
#define DEFAULT_MEBIBYTES 1024
#define CORDON_MEBIBYTES 128

struct submission {
    const char *task_file;
    json_t *tasks;
    struct policy policy;
    struct box seed;
    int root;
    char *program;
    uint64_t megahertz;
};

static void submission_free(struct submission *self)
{
    json_decref(self->tasks);
    policy_free(&self->policy);
    box_close(&self->seed);
    close_fd(&self->root);
    free(self->program);
}

static int refuse_taken_name(void *context, struct box *box, struct error *err)
{
    const struct submission *self = context;
    for (size_t i = 0; i < json_array_size(self->tasks); i++) {
        const json_t *task = json_array_get(self->tasks, i);
        if (text_equal(box->name, json_text_at(task, "name")))
            return fail(err, -EEXIST,
                        "%s:%lld: a box is named %s; choose another name, or `cordon rm %s`",
                        self->task_file, json_int_at(task, "line"), box->name, box->name);
    }
    return 0;
}

static int read_tasks(struct submission *self, const struct state *state, struct error *err)
{
    const char *path = self->task_file;
    AUTO_BUF struct buf text = { .limit = TASK_FILE_MAX };
    int result = file_read(AT_FDCWD, text_equal(path, "-") ? "/dev/stdin" : path, &text);
    if (result < 0)
        return fail(err, result, "cannot read the task file %s: %m", path);
    if (text_decode(&text) < 0)
        return fail(err, -EILSEQ, "%s is not valid UTF-16; save it as UTF-8", path);
    TRY(tasks_parse(buf_text(&text), text.len, path, &self->tasks, err));
    return box_each(state, refuse_taken_name, self, err);
}

static int read_input(struct submission *self, const struct state *state,
                      const struct submit_flags *flags, struct error *err)
{
    if (parse_number(flags->megahertz ?: DEFAULT_MEGAHERTZ, MEGAHERTZ_MAX, &self->megahertz) < 0 ||
        self->megahertz == 0)
        return fail(err, -EINVAL, "--cpu takes a number of megahertz, such as 2000");
    if (flags->program && flags->program[0] != '/')
        return fail(err, -EINVAL, "--node-program takes an absolute path");
    self->program = flags->program ? strdup(flags->program) : installed_path(FLEET_PROGRAM, err);
    if (!self->program)
        return fail_memory(err);
    TRY(read_tasks(self, state, err));
    AUTO_FREE char *located = NULL;
    if (!flags->workspace)
        TRY(workspace_locate(&located, err));
    self->root = state_open_shareable(state, flags->workspace ?: located, "workspace",
                                      &self->seed.workspace, err);
    TRY(self->root);
    TRY(policy_gather(state, self->seed.workspace, &flags->policy, &self->policy, err));
    if (self->policy.system.setup.files.count > 0)
        return fail(err, -ENOTSUP,
                    "%s: a node has no workspace of its own to give a set-up files from; leave "
                    "system.setup.files out",
                    policy_origin(&self->policy, "system.setup.files.0"));
    const struct tier *tier;
    return tier_find(self->policy.tier, &tier, err);
}

static void drop_origins(json_t *network)
{
    json_t *rules = json_object_get(network, "rules");
    for (size_t i = 0; i < json_array_size(rules); i++)
        json_object_del(json_array_get(rules, i), "origin");
}

/* A node has no use for this host's programs or its proxy, whose URL may hold a password. */
static json_t *policy_for_nodes(const struct policy *policy)
{
    json_t *sent = policy_to_json(policy);
    json_t *network = json_object_get(sent, "network");
    json_object_del(sent, "engines");
    json_object_del(sent, "origins");
    json_object_del(json_object_get(sent, "approvals"), "notify");
    json_object_del(network, "proxy");
    drop_origins(network);
    json_t *setup = json_object_get(json_object_get(sent, "system"), "setup");
    drop_origins(json_object_get(setup, "network"));
    if (policy->read.count || policy->network.ca.count || policy->network.host_count ||
        policy->network.service_count)
        say("the paths and addresses under read, ca, hosts and services mean each node's own");
    return sent;
}

static int save_batch(struct submission *self, struct batch *batch, struct error *err)
{
    TRY(seed_take(batch->state, self->root, &self->policy, &self->seed, batch->folder.fd, err));
    AUTO_JSON *plan = json_pack("{s:s, s:o, s:O}", "workspace", self->seed.workspace, "policy",
                                policy_for_nodes(&self->policy), "tasks", self->tasks);
    TRY(json_write_file(self->seed.fd, PLAN_FILE, plan, SURVIVES_KILL, err));
    TRY(batch_save(batch,
                   json_pack("{s:s, s:s, s:o, s:O}", "workspace", self->seed.workspace, "program",
                             self->program, "policy", policy_to_json(&self->policy), "tasks",
                             self->tasks),
                   err));
    uint64_t memory = self->policy.limits.memory;
    batch->job.megahertz = self->megahertz;
    batch->job.mebibytes =
        memory == UNLIMITED ? DEFAULT_MEBIBYTES : memory / MIB + CORDON_MEBIBYTES;
    return 0;
}

/* This is the only place that submits a job, and the batch's record is on disk by then. So if this
 * process is killed at any point, no later process starts a task again. */
int batch_submit(const struct state *state, const char *task_file, const struct submit_flags *flags,
                 struct batch *batch, struct error *err)
{
    AUTO(submission_free) struct submission self = { task_file, .seed = BOX_INIT, .root = -1 };
    if (read_input(&self, state, flags, err) < 0 || cluster_open(&batch->cluster, err) < 0)
        return -EINVAL;
    int result = batch_create(state, batch, err) ?: save_batch(&self, batch, err);
    if (result < 0)
        result = -EIO;
    else
        result = cluster_submit(batch->cluster, &batch->job, err);
    if (result == 0)
        return 0;
    if (result == -EINPROGRESS)
        return fail_advising(err, "the tasks may be running: `cordon fleet collect` finds out");
    if (batch->folder.fd >= 0)
        batch_destroy(batch);
    error_prefix(err, "no task was submitted");
    return -EIO;
}
