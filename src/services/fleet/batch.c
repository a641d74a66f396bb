#include "services/fleet/batch.h"

#include "host/audit/audit.h"
#include "host/control/requests.h"
#include "lib/base/text.h"
#include "lib/base/work_tree.h"
#include "services/fleet/seed.h"
#include "services/fleet/tasks.h"

#define RECORD "batch.json"

void batch_close(struct batch *batch)
{
    placements_free(&batch->placements);
    cluster_close(&batch->cluster);
    json_decref(batch->record);
    free(batch->tasks);
    box_close(&batch->folder);
    sodium_memzero(&batch->keys, sizeof batch->keys);
}

static int take_record(struct batch *batch, struct error *err)
{
    const json_t *tasks = json_object_get(batch->record, "tasks");
    struct cluster_job *job = &batch->job;
    if (json_int_at(batch->record, "format") > BATCH_FORMAT)
        return fail_newer(err, "batch %s", batch->folder.id);
    *job = (struct cluster_job){ batch->folder.id, json_text_at(batch->record, "program"),
                                 batch->keys.hex, json_array_size(tasks) };
    bool is_complete = job->program && job->count > 0 && json_text_at(batch->record, "workspace");
    if (!(batch->tasks = calloc(job->count + 1, sizeof *batch->tasks)))
        return fail_memory(err);
    for (size_t i = 0; i < job->count; i++) {
        batch->tasks[i].name = json_text_at(json_array_get(tasks, i), "name");
        is_complete &= batch->tasks[i].name != NULL;
        job->once += !task_may_rerun(json_array_get(tasks, i));
    }
    if (!is_complete)
        return fail(err, -EBADMSG, "the record of batch %s is damaged", batch->folder.id);
    return channel_keys_derive(batch->state, batch->folder.id, &batch->keys, err);
}

int batch_create(const struct state *state, struct batch *batch, struct error *err)
{
    struct box *folder = &batch->folder;
    uint8_t random[BOX_ID_LENGTH / 2];
    randombytes_buf(random, sizeof random);
    sodium_bin2hex(folder->id, sizeof folder->id, random, sizeof random);
    batch->state = state;
    AUTO_CLOSE int all = state_folder(state, BATCHES_FOLDER, err);
    TRY(all);
    folder->fd = make_folders_beneath(all, folder->id, 0700);
    if (folder->fd < 0)
        return fail(err, folder->fd, "cannot make the batch's folder: %m");
    return box_claim(folder, err);
}

int batch_save(struct batch *batch, json_t *record, struct error *err)
{
    batch->record = record;
    if (json_object_update_new(record, json_pack("{s:i, s:s}", "format", BATCH_FORMAT, "created",
                                                 audit_time_now().text)) < 0)
        return fail_memory(err);
    TRY(take_record(batch, err));
    return json_write_file(batch->folder.fd, RECORD, record, SURVIVES_POWER_LOSS, err);
}

void batch_destroy(struct batch *batch)
{
    AUTO_CLOSE int all = open_beneath(batch->state->fd, BATCHES_FOLDER, O_PATH | O_DIRECTORY);
    unlinkat(batch->folder.fd, RECORD, 0);
    tree_remove(all, batch->folder.id);
}

/* A sort key: the higher it is, the more likely that the user means this batch. */
static char *rank(const struct box *folder, const json_t *record, const char *here)
{
    return text_format(
        "%d %d %s", here && text_equal(json_text_or_empty(record, "workspace"), here),
        faccessat(folder->fd, SEED_FOLDER, F_OK, 0) == 0, json_text_or_empty(record, "created"));
}

struct batch_search {
    const char *word;
    const char *here;
    struct batch *batch;
    char **best_rank;
};

static int keep_if_best(void *context, struct box *folder, struct error *err)
{
    const struct batch_search *search = context;
    if (search->word && !text_equal(search->word, folder->id))
        return 0;
    AUTO_JSON *record = NULL;
    int result = json_read_file(folder->fd, RECORD, &record, err);
    if (result < 0)
        return result == -ENOENT ? 0 : result;
    AUTO_FREE char *ranked = rank(folder, record, search->here);
    if (!ranked)
        return fail_memory(err);
    if (*search->best_rank && strcmp(ranked, *search->best_rank) < 0)
        return 0;
    free(*search->best_rank);
    *search->best_rank = take_ptr(&ranked);
    json_decref(search->batch->record);
    search->batch->record = take_ptr(&record);
    box_take(&search->batch->folder, folder);
    return 0;
}

int batch_open(const struct state *state, const char *word, struct batch *batch, struct error *err)
{
    AUTO_FREE char *here = NULL;
    AUTO_FREE char *best = NULL;
    batch->state = state;
    workspace_locate(&here, err);
    TRY(batch_each(state, keep_if_best, &(struct batch_search){ word, here, batch, &best }, err));
    if (!best)
        return fail(err, -ENOENT, "there is no batch%s%s; `cordon fleet run` starts one",
                    word ? " " : "", word ?: "");
    TRY(take_record(batch, err));
    return batch_load_outcomes(batch, err);
}
