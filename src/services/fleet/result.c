/* Imports a node's result as a stopped box. Its tree is then as hostile as any box's, and is read
 * by the same rules. Its audit records are kept as the node's claims. */
#include "host/audit/audit.h"
#include "host/config/policy_sources.h"
#include "host/state/history.h"
#include "host/state/removal.h"
#include "lib/base/text.h"
#include "services/fleet/follow.h"
#include "services/fleet/node.h"
#include "services/fleet/node_record.h"
#include "services/fleet/seed.h"

#include <sys/stat.h>

#define LOG_MAX (256 * MIB)
#define OUTPUT_MAX (12 * MIB)
#define EXIT_CODE_MAX 255

struct arrival {
    const struct batch *batch;
    const struct remote *remote;
    int folder;
    struct box box;
    struct audit *audit;
};

static void arrival_free(struct arrival *arrival)
{
    audit_close(&arrival->audit);
    box_close(&arrival->box);
}

static int take_log(struct arrival *arrival, const char *node_box, struct error *err)
{
    const struct remote *remote = arrival->remote;
    AUTO_BUF struct buf log = { .limit = LOG_MAX };
    int result = file_read(arrival->folder, NODE_LOG, &log);
    if (result < 0)
        return fail(err, result, "cannot read its audit log: %m");
    TRY(audit_open(arrival->batch->state, &arrival->box, &arrival->audit, err));
    TRY(audit_record(arrival->audit, "collected", SOURCE_HOST,
                     json_pack("{s:s, s:o, s:s, s:s, s:s}", "batch", arrival->batch->folder.id,
                               "node", json_lossy(remote->name), "node_id", remote->id, "node_key",
                               remote->channel.peer, "node_box", node_box),
                     err));
    AUTO(token_usage_free) struct token_usage usage = { 0 };
    for (size_t at = 0, len; at < log.len; at += len + 1) {
        len = strcspn(log.data + at, "\n");
        TRY(node_record_take(arrival->audit, log.data + at, len, &usage, err));
    }
    return usage.count > 0 ? token_usage_write(&arrival->box, &usage, err) : 0;
}

static void take_output(const struct arrival *arrival, const char *name)
{
    struct stat status;
    if (fstatat(arrival->folder, name, &status, 0) == 0 && status.st_size > 0 &&
        (size_t)status.st_size <= OUTPUT_MAX)
        renameat(arrival->folder, name, arrival->box.fd, name);
}

static int fill(struct arrival *arrival, const struct policy *policy, const char *node_box,
                struct error *err)
{
    const struct box *box = &arrival->box;
    const struct box *folder = &arrival->batch->folder;
    AUTO_CLOSE int seed = open_beneath(folder->fd, SEED_FOLDER, O_RDONLY | O_DIRECTORY);
    int result = seed < 0
                     ? seed
                     : file_replace(box->fd, BATCH_MARK, folder->id, BOX_ID_LENGTH, SURVIVES_KILL);
    if (result < 0)
        return fail(err, result, "cannot make its box: %m");
    TRY(seed_populate(seed, box, err));
    TRY(seed_share_base(seed, box, err));
    AUTO_CLOSE int copy = box_own_folder(box, COPY_FOLDER, err);
    TRY(copy);
    TRY(tree_unpack(copy, box->uid, arrival->folder, CHANGES_TREE, err));
    TRY(policy_save(box, policy, err));
    take_output(arrival, OUTPUT_OLDER);
    take_output(arrival, OUTPUT_NEWER);
    TRY(take_log(arrival, node_box, err));
    return seed_complete(seed, box, err);
}

/* Another box has the task's name. Gives 1 if that box is this same result, imported by a submitter
 * that was then killed. A half-made box is removed. Otherwise the result gets a new name. */
static int resolve_name_clash(struct arrival *arrival, struct error *err)
{
    const struct batch *batch = arrival->batch;
    AUTO(box_close) struct box other = BOX_INIT;
    AUTO_BUF struct buf mark = { 0 };
    TRY(box_find_named(batch->state, arrival->box.name, &other, err));
    bool is_ours = file_read(other.fd, BATCH_MARK, &mark) == 0 &&
                   text_equal(buf_text(&mark), batch->folder.id);
    bool is_bare = faccessat(other.fd, COPY_FOLDER, F_OK, 0) < 0;
    if (is_ours && origin_is_complete(&other))
        return 1;
    if ((is_ours || is_bare) && box_claim(&other, err) == 0)
        return workspace_discard(batch->state, &other, err);
    arrival->box.name[0] = '\0';
    return 0;
}

int result_import(const struct batch *batch, const struct remote *remote, const json_t *result,
                  int folder, struct task *task, struct error *err)
{
    AUTO(arrival_free) struct arrival arrival = { batch, remote, folder, BOX_INIT };
    AUTO(policy_free) struct policy policy = { 0 };
    struct box *box = &arrival.box;
    const char *node_box;
    json_int_t code;
    if (json_unpack((json_t *)result, "{s:I, s:s}", "exit_code", &code, "box", &node_box) < 0 ||
        code < 0 || code > EXIT_CODE_MAX || strlen(node_box) != BOX_ID_LENGTH)
        return fail(err, -EBADMSG, "it does not say how the task ended");
    TRY(policy_from_stored(json_object_get(batch->record, "policy"), &policy, err));
    text_copy(box->name, sizeof box->name, task->name);
    text_copy(box->tier, sizeof box->tier, policy.tier);
    box->has_snapshot = true;
    box->exit_code = task->exit_code = (int)code;
    if (!(box->workspace = strdup(json_text_at(batch->record, "workspace"))))
        return fail_memory(err);
    task_note(task, TASK_DONE, "%s", "");
    int made = box_create(batch->state, box, err);
    if (made == -EEXIST && (made = resolve_name_clash(&arrival, err)) == 0)
        made = box_create(batch->state, box, err);
    if (made != 0)
        return made < 0 ? made : 0;
    if (!text_equal(box->name, task->name))
        task_note(task, TASK_DONE, "its name was taken meanwhile, so it is box %s", box->name);
    made = fill(&arrival, &policy, node_box, err);
    if (made < 0)
        workspace_discard(batch->state, box, &(struct error){ 0 });
    return made;
}
