#include "services/fleet/follow.h"

#include "host/control/control.h"
#include "host/control/requests.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "services/fleet/node.h"
#include "services/fleet/seed.h"

#define ARRIVING "arriving"
#define ROUND_MS 250
#define CLUSTER_TIMEOUT_MS 15000
#define NODE_TIMEOUT_MS 60000
#define QUEUE_NOTICE_MS 15000
#define FETCHES_PER_ROUND 8

static void follower_free(struct follower *follower)
{
    for (size_t i = 0; i < follower->remote_count; i++) {
        channel_close(&follower->remotes[i].channel);
        json_decref(follower->remotes[i].requests);
    }
    free(follower->remotes);
    json_decref(follower->listed);
    close_fd(&follower->listener);
    unlinkat(follower->batch->folder.fd, BATCH_REQUESTS, 0);
}

static void report_task(const struct task *task)
{
    AUTO_BUF struct buf shown = { 0 };
    task_show(task, &shown);
    bool is_plain = task->state == TASK_DONE && task->exit_code == 0 && !task->note[0];
    if (task->state != TASK_CANCELLED && !(is_plain && isatty(STDERR_FILENO)))
        say("%s: %s", task->name, buf_text(&shown));
}

static int settle(const struct batch *batch, struct task *task, struct error *err)
{
    TRY(task_settle(batch, task, err));
    report_task(task);
    return 0;
}

static int add_new_remotes(struct follower *follower, struct error *err)
{
    const struct placements *list = &follower->batch->placements;
    for (const struct placement *at = list->items; at && at < list->items + list->count; at++) {
        size_t known = 0;
        while (known < follower->remote_count && !text_equal(follower->remotes[known].id, at->node))
            known++;
        if (known < follower->remote_count)
            continue;
        struct remote *remote = ARRAY_APPEND(follower->remotes, follower->remote_count);
        if (!remote)
            return fail_memory(err);
        text_copy(remote->id, sizeof remote->id, at->node);
        text_copy(remote->name, sizeof remote->name, at->node_name);
    }
    return 0;
}

/* Once the engine has forgotten the job, any node may have the task. */
static bool is_awaited_from(const struct batch *batch, const struct task *task,
                            const struct remote *remote)
{
    return !task->is_settled && !task->is_refused &&
           (task->placement ? text_equal(task->placement->node, remote->id)
                            : !batch->placements.is_known);
}

/* Trust on first use: the key that a node first shows is saved, and must not change in a batch. */
static int check_key(const struct batch *batch, const struct remote *remote, struct error *err)
{
    const char *peer = remote->channel.peer;
    AUTO_FREE char *name = text_format("node-%s.key", remote->id);
    AUTO_BUF struct buf known = { 0 };
    int result = name ? file_read(batch->folder.fd, name, &known) : -ENOMEM;
    if (result == -ENOENT)
        result = file_replace(batch->folder.fd, name, peer, strlen(peer), SURVIVES_KILL);
    else if (result == 0 && !text_equal(buf_text(&known), peer))
        return fail(err, -EACCES, "its key is not the one that it had when the batch began");
    return result < 0 ? fail(err, result, "cannot keep its key: %m") : 0;
}

/* -EHOSTDOWN if the engine itself has lost the node. */
static int connect_to_node(const struct batch *batch, struct remote *remote, struct error *err)
{
    const struct placements *list = &batch->placements;
    const struct placement *best = NULL;
    bool has_lost = false;
    for (const struct placement *at = list->items; at && at < list->items + list->count; at++) {
        if (!text_equal(at->node, remote->id))
            continue;
        has_lost |= at->stage == STAGE_LOST;
        if (!best || at->stage > best->stage || (at->stage == best->stage && at->task == KEEPER))
            best = at;
    }
    if (best && has_lost && best->stage < STAGE_STARTING)
        return fail(err, -EHOSTDOWN, "the cluster has lost touch with it");
    if (remote->channel.transport)
        return 0;
    if (!best || best->stage != STAGE_RUNNING)
        return fail(err, -EAGAIN, "nothing of this batch runs there");
    struct transport *transport;
    TRY(cluster_connect(batch->cluster, &batch->job, best, &transport, err));
    TRY(channel_open(&remote->channel, transport, &batch->keys, false, err));
    return check_key(batch, remote, err);
}

static int send_seed(const struct batch *batch, struct remote *remote, struct error *err)
{
    AUTO_CLOSE int seed = open_beneath(batch->folder.fd, SEED_FOLDER, O_PATH | O_DIRECTORY);
    if (seed < 0)
        return fail(err, seed, "cannot open the snapshot: %m");
    TRY(channel_send(&remote->channel, json_pack("{s:s}", "op", "seed"), err));
    TRY(channel_send_files(&remote->channel, seed, seed_files, err));
    TRY(channel_receive(&remote->channel, NULL, err));
    say("sent the snapshot to %s", remote->name);
    return 0;
}

static int fetch(const struct batch *batch, struct remote *remote, struct task *task,
                 const char *number, struct error *err)
{
    int result = tree_remove(batch->folder.fd, ARRIVING);
    AUTO_CLOSE int folder = result ?: make_folders_beneath(batch->folder.fd, ARRIVING, 0700);
    if (folder < 0)
        return fail(err, folder, "cannot write in the state folder: %m");
    AUTO_JSON *ended = NULL;
    TRY(channel_call(&remote->channel, json_pack("{s:s, s:s}", "op", "fetch", "task", number),
                     &ended, err));
    TRY(channel_receive_files(&remote->channel, folder, result_files, TREE_SIZE_MAX, err));
    text_copy(task->node_name, sizeof task->node_name, remote->name);
    if (json_text_at(ended, "failure"))
        task_note(task, TASK_FAILED, "%s", json_text_at(ended, "failure"));
    else
        task->is_refused = result_import(batch, remote, ended, folder, task, err) < 0;
    if (task->is_refused)
        task_note(task, TASK_FAILED, "its result was not taken in: %s", err->text);
    tree_remove(batch->folder.fd, ARRIVING);
    return task->is_refused ? 0 : settle(batch, task, err);
}

/* Takes the claim for the placement that has ended, so that no other starts the task after it was
 * reported as failed. If claims are forbidden, no placement can start it anyway. */
static int claim_ended_task(const struct batch *batch, const struct placement *ended,
                            struct error *err)
{
    if (ended->task >= batch->job.once || batch->placements.is_stopped)
        return 0;
    int result = cluster_claim(batch->cluster, batch->job.batch, ended->task, ended->handle, err);
    return result == -EACCES ? 0 : result;
}

/* The engine reported the task as ended before the node was asked, so no result will come. */
static int settle_without_result(const struct batch *batch, struct task *task,
                                 const json_t *listing, const char *number, struct error *err)
{
    const char *note =
        json_text_at(json_object_get(listing, "unclaimed"), number) ?: task->placement->note;
    int result = claim_ended_task(batch, task->placement, err);
    if (result < 0)
        return result == -EEXIST ? 0 : result;
    if (json_object_get(json_object_get(listing, "finished"), number))
        task_note(task, TASK_UNKNOWN, "it started, and was cut off with no result: %s", note);
    else if (batch->placements.is_stopped)
        task_note(task, TASK_CANCELLED, "%s", "");
    else
        task_note(task, TASK_FAILED, "it ended before its box was made: %s", note);
    return settle(batch, task, err);
}

static int sync_with_node(struct follower *follower, struct remote *remote, struct error *err)
{
    const struct batch *batch = follower->batch;
    AUTO_JSON *listing = NULL;
    TRY(connect_to_node(batch, remote, err));
    TRY(channel_call(&remote->channel, json_pack("{s:s}", "op", "list"), &listing, err));
    remote_requests_keep(batch, remote, json_object_get(listing, "requests"));
    bool needs_seed = false;
    size_t fetches = 0;
    for (struct task *task = batch->tasks; task->name; task++) {
        if (!is_awaited_from(batch, task, remote))
            continue;
        char number[24];
        snprintf(number, sizeof number, "%td", task - batch->tasks);
        const json_t *finished = json_object_get(json_object_get(listing, "finished"), number);
        needs_seed |= task->state == TASK_RUNNING;
        if (json_is_true(finished) && fetches++ < FETCHES_PER_ROUND)
            TRY(fetch(batch, remote, task, number, err));
        else if (json_is_true(finished))
            task_note(task, TASK_FINISHED, "%s", "");
        else if (task->placement && task->placement->stage == STAGE_ENDED)
            TRY(settle_without_result(batch, task, listing, number, err));
    }
    follower->has_more |= fetches > FETCHES_PER_ROUND;
    return needs_seed && !json_true_at(listing, "has_seed") ? send_seed(batch, remote, err) : 0;
}

static void follow_node(struct follower *follower, struct remote *remote)
{
    const struct batch *batch = follower->batch;
    struct task *task = batch->tasks;
    json_decref(take_ptr(&remote->requests));
    while (task->name && !is_awaited_from(batch, task, remote))
        task++;
    int result = task->name ? sync_with_node(follower, remote, &remote->fault) : 0;
    uint64_t now = monotonic_milliseconds();
    remote->failing_since = result == 0 ? 0 : remote->failing_since ?: now;
    if (result < 0 || !task->name)
        channel_close(&remote->channel);
    if (result == 0 || (result != -EHOSTDOWN && now - remote->failing_since < NODE_TIMEOUT_MS))
        return;
    for (; task->name; task++)
        if (is_awaited_from(batch, task, remote) && task->state != TASK_QUEUED)
            task_note(task, TASK_UNKNOWN, "cannot reach the node: %s", remote->fault.text);
}

/* Gives a bit for each state that an unsettled task is in. */
static int do_round(struct follower *follower, struct error *err)
{
    struct batch *batch = follower->batch;
    follower->has_more = false;
    TRY(batch_refresh(batch, err));
    TRY(add_new_remotes(follower, err));
    for (struct task *task = batch->tasks; task->name; task++)
        if (!task->is_settled && !task->is_refused &&
            (task->state == TASK_FAILED || task->state == TASK_CANCELLED))
            TRY(settle(batch, task, err));
    for (size_t i = 0; i < follower->remote_count; i++) {
        follow_node(follower, &follower->remotes[i]);
        remote_requests_serve(follower, 0);
    }
    int states = 0;
    for (const struct task *task = batch->tasks; task->name; task++)
        states |= task->is_settled ? 0 : 1 << task->state;
    return states;
}

static void await_tasks(struct follower *follower)
{
    const int under_way = 1 << TASK_RUNNING | 1 << TASK_FINISHED;
    struct batch *batch = follower->batch;
    uint64_t answered = monotonic_milliseconds(), moved = answered;
    for (;;) {
        struct error why;
        int states = do_round(follower, &why);
        uint64_t now = monotonic_milliseconds();
        if (states < 0 && now - answered > CLUSTER_TIMEOUT_MS) {
            say("%s", why.text);
            batch_mark_unknown(batch, "the cluster did not answer");
            return;
        }
        if (states >= 0 && !(states & (under_way | 1 << TASK_QUEUED)))
            return;
        answered = states < 0 ? answered : now;
        moved = states & under_way ? now : moved;
        if (moved && now - moved > QUEUE_NOTICE_MS) {
            say("waiting for a node with Nomad 1.11, raw_exec and room; `cordon fleet stop` gives "
                "up");
            moved = 0;
        }
        AUTO_BUF struct buf counts = { 0 };
        batch_count(batch, &counts);
        progress("%s", buf_text(&counts));
        /* The engine lists every task each time, so a larger batch asks less often. */
        remote_requests_serve(follower,
                              follower->has_more ? 0 : ROUND_MS + (int)batch->job.count / 2);
    }
}

static bool had_task(const struct placements *list, const struct remote *remote)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].task != KEEPER && text_equal(list->items[i].node, remote->id))
            return true;
    return !list->is_known;
}

/* Retries, because the connection may have run beside a task that has just ended, and the keeper
 * may not have started yet. */
static int clear_node(struct batch *batch, struct remote *remote, struct error *err)
{
    for (uint64_t failing_since = 0;;) {
        int result = connect_to_node(batch, remote, err);
        if (result == 0)
            result = channel_call(&remote->channel, json_pack("{s:s}", "op", "forget"), NULL, err);
        uint64_t now = monotonic_milliseconds();
        failing_since = failing_since ?: now;
        if (result == 0 || result == -EHOSTDOWN || now - failing_since > CLUSTER_TIMEOUT_MS)
            return result;
        channel_close(&remote->channel);
        usleep(ROUND_MS * 1000);
        TRY(batch_refresh(batch, err));
    }
}

static bool clear_nodes(struct follower *follower)
{
    struct batch *batch = follower->batch;
    struct error why;
    bool are_clear = true;
    for (size_t i = 0; i < follower->remote_count; i++) {
        struct remote *remote = &follower->remotes[i];
        if (!had_task(&batch->placements, remote) || clear_node(batch, remote, &why) == 0)
            continue;
        say("%s may still hold the snapshot, in " NODE_FOLDER "/%s.*: %s", remote->name,
            batch->folder.id, why.text);
        are_clear = false;
    }
    return are_clear;
}

/* The order matters: no node forgets a result before this host's copy is on disk, the claims stay
 * while a node could start a task, and the seed, which marks the batch as open, goes last. */
static int close_batch(struct follower *follower, struct error *err)
{
    struct batch *batch = follower->batch;
    if (syncfs(batch->folder.fd) < 0)
        return fail(err, -errno, "cannot write the results to disk: %m");
    TRY(cluster_stop_tasks(batch->cluster, &batch->job, err));
    if (clear_nodes(follower) && cluster_drop_claims(batch->cluster, &batch->job, err) < 0)
        say("the batch's claims stay in the cluster: %s", err->text);
    TRY(cluster_stop_keepers(batch->cluster, &batch->job, err));
    int result = tree_remove(batch->folder.fd, SEED_FOLDER);
    return result < 0 ? fail(err, result, "cannot remove the snapshot: %m") : 0;
}

int batch_follow(struct batch *batch, bool gives_up, struct error *err)
{
    if (faccessat(batch->folder.fd, SEED_FOLDER, F_OK, 0) < 0)
        return 0;
    AUTO(follower_free)
    struct follower follower = { batch, .listener = control_listen(&batch->folder, err) };
    TRY(follower.listener);
    await_tasks(&follower);
    progress_end();
    for (struct task *task = batch->tasks; task->name; task++) {
        if (!task->is_settled && gives_up)
            TRY(settle(batch, task, err));
        else if (!task->is_settled)
            report_task(task);
    }
    if (batch_is_settled(batch) && close_batch(&follower, err) < 0)
        say("%s; `cordon fleet collect` finishes clearing up", err->text);
    return 0;
}
