/* Claims keep a task from running twice. Each is a Nomad variable, made by check-and-set. A job's
 * rules are not enough: Nomad always replaces an allocation whose client was lost before it
 * reported the start. */
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "services/fleet/nomad_api.h"

#include <unistd.h>

#define RETRY_US 500000
#define CLAIM_TIMEOUT_MS (5 * 60 * 1000)

static struct api_path claim_path(const char *batch, size_t task, const char *query)
{
    struct api_path path;
    snprintf(path.text, sizeof path.text, "var/cordon/%s/%zu%s", batch, task, query);
    return path;
}

/* HOLDER is left empty if the task is unclaimed. */
static int read_holder(struct cluster *cluster, const char *batch, size_t task,
                       char holder[NODE_ID_MAX + 1], struct error *err)
{
    AUTO_JSON *claim = NULL;
    holder[0] = '\0';
    int result = nomad_call(cluster, "GET", claim_path(batch, task, "").text, NULL, &claim, err);
    if (result < 0)
        return result == -ENOENT ? 0 : result;
    const char *text = json_text_at(json_object_get(claim, "Items"), "allocation");
    if (!text || !text[0] || text_copy(holder, NODE_ID_MAX + 1, text) < 0)
        return fail(err, -EBADMSG, "the claim on task %zu is damaged", task);
    return 0;
}

int cluster_claim(struct cluster *cluster, const char *batch, size_t task, const char *handle,
                  struct error *err)
{
    AUTO_JSON *claim = json_pack("{s:{s:s}}", "Items", "allocation", handle);
    if (!claim)
        return fail_memory(err);
    int result =
        nomad_call(cluster, "PUT", claim_path(batch, task, "?cas=0").text, claim, NULL, err);
    if (result != -EEXIST)
        return result;
    char holder[NODE_ID_MAX + 1];
    TRY(read_holder(cluster, batch, task, holder, err));
    return text_equal(holder, handle) ? 0
                                      : fail(err, -EEXIST, "task %zu was started elsewhere", task);
}

int cluster_claim_own(const char *batch, size_t task, struct error *err)
{
    AUTO(cluster_close) struct cluster *cluster = NULL;
    TRY(nomad_open_in_task(&cluster, err));
    const char *own = getenv("NOMAD_ALLOC_ID") ?: "";
    for (uint64_t began = monotonic_milliseconds();; usleep(RETRY_US)) {
        int result = cluster_claim(cluster, batch, task, own, err);
        if ((result != -ECONNREFUSED && result != -EINPROGRESS) ||
            monotonic_milliseconds() - began > CLAIM_TIMEOUT_MS)
            return result;
    }
}

int cluster_drop_claims(struct cluster *cluster, const struct cluster_job *job, struct error *err)
{
    for (size_t task = 0; task < job->once; task++)
        TRY(nomad_call(cluster, "DELETE", claim_path(job->batch, task, "").text, NULL, NULL, err));
    return 0;
}

/* While a task is unclaimed, a placement that will be replaced counts as superseded. */
static int mark_superseded(struct cluster *cluster, const struct cluster_job *job, size_t task,
                           struct placements *list, struct error *err)
{
    char holder[NODE_ID_MAX + 1];
    TRY(read_holder(cluster, job->batch, task, holder, err));
    for (struct placement *at = list->items; at && at < list->items + list->count; at++)
        if (at->task == task)
            at->is_superseded = holder[0] ? !text_equal(at->handle, holder) : at->will_be_replaced;
    return 0;
}

int nomad_mark_superseded(struct cluster *cluster, const struct cluster_job *job,
                          struct placements *list, struct error *err)
{
    AUTO_FREE size_t *attempts = calloc(job->once + 1, sizeof *attempts);
    if (!attempts)
        return fail_memory(err);
    for (const struct placement *at = list->items; at && at < list->items + list->count; at++)
        if (at->task < job->once)
            attempts[at->task] += 1 + (size_t)at->will_be_replaced;
    for (size_t task = 0; task < job->once; task++)
        if (attempts[task] > 1)
            TRY(mark_superseded(cluster, job, task, list, err));
    return 0;
}
