/* A batch as two jobs of Nomad's: one of type batch for the tasks, and a system job of keepers. */
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "services/fleet/nomad_api.h"

#define SECOND ((json_int_t)1000000000)
#define YEAR (SECOND * 3600 * 24 * 365)
#define TASKS "cordon-%s"
#define KEEPERS "cordon-%s-keeper"
/* The oldest Nomad that was seen to obey all the rules below, and to move no task off a drained
 * node. */
#define NOMAD_VERSIONS ">= 1.11.0"
#define KEEPER_MEGAHERTZ 20
#define KEEPER_MEBIBYTES 128
#define ID_CHARACTERS "0123456789abcdef-"

static struct api_path job_path(const struct cluster_job *job, bool keepers, const char *rest)
{
    struct api_path path;
    snprintf(path.text, sizeof path.text, keepers ? "job/" KEEPERS "%s" : "job/" TASKS "%s",
             job->batch, rest);
    return path;
}

/* Takes ARGUMENTS. The kill timeout gives a stopped task the time to pack up its work. */
static json_t *describe_group(const struct cluster_job *job, const char *name, size_t count,
                              json_t *arguments)
{
    json_t *task = json_pack(
        "{s:s, s:s, s:{s:s, s:o}, s:{s:s, s:s}, s:{s:b}, s:{s:I, s:I}, s:{s:i, s:i}, s:s, s:I}",
        "Name", NOMAD_TASK, "Driver", "raw_exec", "Config", "command", job->program, "args",
        arguments, "Env", SUBMITTER_VARIABLE, job->submitter, AGENT_VARIABLE,
        "http://${attr.unique.advertise.address}", "Identity", "File", true, "Resources", "CPU",
        (json_int_t)job->megahertz, "MemoryMB", (json_int_t)job->mebibytes, "LogConfig", "MaxFiles",
        1, "MaxFileSizeMB", 1, "KillSignal", "SIGTERM", "KillTimeout", 30 * SECOND);
    return json_pack("{s:s, s:I, s:[o], s:{s:i}, s:[{s:s, s:s, s:s}]}", "Name", name, "Count",
                     (json_int_t)count, "Tasks", task, "EphemeralDisk", "SizeMB", 10, "Constraints",
                     "LTarget", "${attr.nomad.version}", "Operand", "semver", "RTarget",
                     NOMAD_VERSIONS);
}

static int add_tasks(json_t *groups, const struct cluster_job *job, bool once)
{
    size_t first = once ? 0 : job->once, count = (once ? job->once : job->count) - first;
    if (count == 0)
        return 0;
    const char *kind = once ? TASK_ONCE : TASK_AGAIN;
    AUTO_JSON *group =
        describe_group(job, kind, count,
                       json_pack("[s, s, s, o, s, s]", "task", job->batch, "${node.unique.id}",
                                 json_sprintf("%zu", first), "${NOMAD_ALLOC_INDEX}", kind));
    /* Each rule prevents one case in which Nomad would place a task a second time. */
    json_t *rules =
        json_pack("{s:{s:i, s:s}, s:{s:i, s:b}, s:{s:I, s:b}}", "RestartPolicy", "Attempts", 0,
                  "Mode", "fail", "ReschedulePolicy", "Attempts", 0, "Unlimited", false,
                  "Disconnect", "LostAfter", YEAR, "Replace", false);
    if (!once)
        json_object_del(rules, "Disconnect");
    return json_object_update_new(group, rules) | json_array_append(groups, group);
}

/* Takes ID and GROUPS. With the index enforced, a job that exists is never changed. */
static int register_job(struct cluster *cluster, json_t *id, const char *type, json_t *groups,
                        struct error *err)
{
    AUTO_JSON *body =
        json_pack("{s:b, s:i, s:{s:o, s:s, s:[s], s:o}}", "EnforceIndex", true, "JobModifyIndex", 0,
                  "Job", "ID", id, "Type", type, "Datacenters", "*", "TaskGroups", groups);
    return body ? nomad_call(cluster, "POST", "jobs", body, NULL, err) : fail_memory(err);
}

int cluster_submit(struct cluster *cluster, const struct cluster_job *job, struct error *err)
{
    AUTO_JSON *groups = json_array();
    if (add_tasks(groups, job, true) < 0 || add_tasks(groups, job, false) < 0)
        return fail_memory(err);
    struct cluster_job small = *job;
    small.megahertz = KEEPER_MEGAHERTZ;
    small.mebibytes = KEEPER_MEBIBYTES;
    json_t *keepers =
        json_pack("[o]", describe_group(&small, "keeper", 1, json_pack("[s]", "keep")));
    if (register_job(cluster, json_sprintf(KEEPERS, job->batch), "system", keepers, err) < 0)
        return -ECONNREFUSED;
    int result =
        register_job(cluster, json_sprintf(TASKS, job->batch), "batch", json_incref(groups), err);
    if (result < 0 && result != -EINPROGRESS)
        cluster_stop_keepers(cluster, job, &(struct error){ 0 });
    return result;
}

static enum stage stage_of(const json_t *allocation)
{
    const char *status = json_text_or_empty(allocation, "ClientStatus");
    if (text_equal(status, "pending"))
        return STAGE_STARTING;
    if (text_equal(status, "running"))
        return STAGE_RUNNING;
    return text_equal(status, "complete") || text_equal(status, "failed") ? STAGE_ENDED
                                                                          : STAGE_LOST;
}

static void read_events(const json_t *task_state, struct placement *placement)
{
    const json_t *events = json_object_get(task_state, "Events");
    bool ran = false, failed = false;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        const char *type = json_text_or_empty(event, "Type");
        ran |= text_equal(type, "Started") || text_equal(type, "Terminated");
        failed |= text_ends_with(type, " Failure") || text_equal(type, "Failed Validation");
        if (strstr(type, "Fail") || text_equal(type, "Terminated"))
            snprintf(placement->note, sizeof placement->note, "%s",
                     json_text_or_empty(event, "DisplayMessage"));
    }
    if (placement->stage == STAGE_ENDED && failed && !ran)
        placement->stage = STAGE_NEVER_RAN;
}

/* An allocation is named JOB.GROUP[INDEX]. */
static int read_number(const struct cluster_job *job, const json_t *allocation, size_t *task)
{
    const char *bracket = strrchr(json_text_or_empty(allocation, "Name"), '[');
    AUTO_FREE char *digits = bracket ? strndup(bracket + 1, strcspn(bracket + 1, "]")) : NULL;
    uint64_t index;
    TRY(digits ? parse_number(digits, job->count, &index) : -EINVAL);
    *task = index +
            (text_equal(json_text_or_empty(allocation, "TaskGroup"), TASK_AGAIN) ? job->once : 0);
    return *task < job->count ? 0 : -EINVAL;
}

static int read_id(const json_t *allocation, const char *key, char id[NODE_ID_MAX + 1])
{
    const char *text = json_text_or_empty(allocation, key);
    return text[0] && !text[strspn(text, ID_CHARACTERS)] ? text_copy(id, NODE_ID_MAX + 1, text)
                                                         : -EINVAL;
}

static int list_job(struct cluster *cluster, const struct cluster_job *job, bool keepers,
                    struct placements *list, struct error *err)
{
    AUTO_JSON *all = NULL;
    TRY(nomad_call(cluster, "GET", job_path(job, keepers, "/allocations").text, NULL, &all, err));
    for (size_t i = 0; i < json_array_size(all); i++) {
        const json_t *allocation = json_array_get(all, i);
        const json_t *state =
            json_object_get(json_object_get(allocation, "TaskStates"), NOMAD_TASK);
        struct placement *placement = ARRAY_APPEND(list->items, list->count);
        if (!placement)
            return fail_memory(err);
        placement->task = KEEPER;
        if ((!keepers && read_number(job, allocation, &placement->task) < 0) ||
            read_id(allocation, "ID", placement->handle) < 0 ||
            read_id(allocation, "NodeID", placement->node) < 0)
            return fail(err, -EBADMSG, "Nomad lists an allocation that is not of this batch");
        snprintf(placement->node_name, sizeof placement->node_name, "%s",
                 json_text_or_empty(allocation, "NodeName"));
        placement->stage = stage_of(allocation);
        placement->will_be_replaced =
            text_equal(json_text_or_empty(allocation, "ClientStatus"), "lost");
        read_events(state, placement);
    }
    return 0;
}

/* The job is read first: if it was stopped by then, the later list misses no allocation. */
int cluster_list(struct cluster *cluster, const struct cluster_job *job, struct placements *list,
                 struct error *err)
{
    AUTO_JSON *described = NULL;
    int result = nomad_call(cluster, "GET", job_path(job, false, "").text, NULL, &described, err);
    if (result < 0 && result != -ENOENT)
        return result;
    list->is_known = result == 0;
    list->is_stopped = json_true_at(described, "Stop");
    TRY(list_job(cluster, job, false, list, err));
    TRY(nomad_mark_superseded(cluster, job, list, err));
    return list_job(cluster, job, true, list, err);
}

void placements_free(struct placements *list)
{
    free(list->items);
    *list = (struct placements){ 0 };
}

static int stop_job(struct cluster *cluster, const char *path, struct error *err)
{
    int result = nomad_call(cluster, "DELETE", path, NULL, NULL, err);
    return result == -ENOENT ? 0 : result;
}

int cluster_stop_tasks(struct cluster *cluster, const struct cluster_job *job, struct error *err)
{
    return stop_job(cluster, job_path(job, false, "").text, err);
}

int cluster_stop_keepers(struct cluster *cluster, const struct cluster_job *job, struct error *err)
{
    return stop_job(cluster, job_path(job, true, "").text, err);
}
