/* A node's end of the channel, on standard input and output. It answers only the submitter. */
#include "host/control/requests.h"
#include "lib/base/fd.h"
#include "lib/base/folder.h"
#include "lib/base/options.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/confine/identity.h"
#include "services/fleet/node.h"
#include "services/fleet/seed.h"
#include "services/fleet/tasks.h"

#include <poll.h>

#define ARRIVING "arriving"
#define IDLE_MS (10 * 60 * 1000)

struct serving {
    struct node_store store;
    struct channel channel;
};

static void serving_free(struct serving *serving)
{
    channel_close(&serving->channel);
    node_store_close(&serving->store);
}

/* The requests of this batch's boxes, each with its task's number. */
static int list_requests(const struct node_store *store, json_t **ours, struct error *err)
{
    AUTO_JSON *all = NULL;
    TRY(requests_list(&store->state, &all, NULL, err));
    char mark[32];
    snprintf(mark, sizeof mark, NODE_BOX_MARK, store->batch);
    *ours = json_array();
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *request = json_array_get(all, i);
        const char *found = strstr(json_text_or_empty(request, "box"), mark);
        uint64_t task;
        if (found && parse_number(found + strlen(mark), TASKS_MAX, &task) == 0 &&
            (json_object_set_new(request, "task", json_integer((json_int_t)task)) < 0 ||
             json_array_append(*ours, request) < 0))
            return fail_memory(err);
    }
    return 0;
}

static int add_unclaimed(json_t *reasons, int dir, const char *name)
{
    AUTO_BUF struct buf why = { 0 };
    if (!text_ends_with(name, UNCLAIMED_SUFFIX) || file_read(dir, name, &why) < 0)
        return 0;
    return json_object_setn_new(reasons, name, strcspn(name, "."), json_lossy(buf_text(&why)));
}

static int op_list(struct serving *serving, const json_t *request, struct error *err)
{
    int dir = serving->store.dir;
    AUTO_STRLIST struct strlist names = { 0 };
    AUTO_JSON *tasks = json_object(), *unclaimed = json_object(), *requests = NULL;
    int result = folder_list(dir, &names);
    if (result < 0)
        return fail(err, result, "cannot list the tasks: %m");
    for (size_t i = 0; i < names.count; i++) {
        uint64_t number;
        if (add_unclaimed(unclaimed, dir, names.items[i]) < 0)
            return fail_memory(err);
        if (parse_number(names.items[i], TASKS_MAX, &number) < 0)
            continue;
        AUTO_FREE char *path = text_format("%s/" RESULT_FILE, names.items[i]);
        if (!path || json_object_set_new(tasks, names.items[i],
                                         json_boolean(faccessat(dir, path, F_OK, 0) == 0)) < 0)
            return fail_memory(err);
    }
    TRY(list_requests(&serving->store, &requests, err));
    return channel_send(&serving->channel,
                        json_pack("{s:b, s:O, s:O, s:O}", "has_seed",
                                  strlist_has(&names, SEED_FOLDER), "finished", tasks, "unclaimed",
                                  unclaimed, "requests", requests),
                        err);
}

static int op_seed(struct serving *serving, const json_t *request, struct error *err)
{
    int dir = serving->store.dir;
    AUTO_CLOSE int lock = file_lock(dir, "lock");
    int result = lock < 0 ? lock : tree_remove(dir, ARRIVING);
    AUTO_CLOSE int arriving = result < 0 ? result : make_folders_beneath(dir, ARRIVING, 0700);
    if (arriving < 0)
        return fail(err, arriving, "cannot keep the snapshot: %m");
    TRY(channel_receive_files(&serving->channel, arriving, seed_files, TREE_SIZE_MAX, err));
    if (renameat(dir, ARRIVING, dir, SEED_FOLDER) < 0)
        return fail(err, -errno, "cannot keep the snapshot: %m");
    return channel_send(&serving->channel, json_object(), err);
}

static int op_fetch(struct serving *serving, const json_t *request, struct error *err)
{
    AUTO_CLOSE int dir = open_beneath(serving->store.dir, json_text_or_empty(request, "task"),
                                      O_RDONLY | O_DIRECTORY);
    AUTO_JSON *result = NULL;
    TRY(json_read_file(dir, RESULT_FILE, &result, err));
    TRY(channel_send(&serving->channel, take_ptr(&result), err));
    return channel_send_files(&serving->channel, dir, result_files, err);
}

static int give_answer(const struct node_store *store, const json_t *request, json_t **answered,
                       struct error *err)
{
    const char *id = json_text_or_empty(request, "id"), *scope = json_text_at(request, "scope");
    AUTO_JSON *ours = NULL;
    TRY(list_requests(store, &ours, err));
    for (size_t i = 0; i < json_array_size(ours); i++)
        if (text_equal(json_text_at(json_array_get(ours, i), "id"), id))
            return scope ? request_approve(&store->state, id, scope, answered, err)
                         : request_reject(&store->state, id, json_text_at(request, "why"), answered,
                                          err);
    return fail(err, -ENOENT, "request %s is held no longer", id);
}

static int op_answer(struct serving *serving, const json_t *request, struct error *err)
{
    AUTO_JSON *answered = NULL;
    struct error why;
    if (give_answer(&serving->store, request, &answered, &why) < 0)
        return channel_send(&serving->channel, json_pack("{s:o}", "error", json_lossy(why.text)),
                            err);
    return channel_send(&serving->channel, take_ptr(&answered), err);
}

static int op_forget(struct serving *serving, const json_t *request, struct error *err)
{
    AUTO_CLOSE int all = state_folder(&serving->store.state, NODE_FOLDER, err);
    TRY(all);
    /* Remove the seed first: a task that has lost its folder could otherwise start again. */
    int result = tree_remove(serving->store.dir, SEED_FOLDER)
                     ?: tree_remove(all, serving->store.path + sizeof NODE_FOLDER);
    if (result < 0)
        return fail(err, result, "cannot remove %s: %m", serving->store.path);
    return channel_send(&serving->channel, json_object(), err);
}

static int serve_one(struct serving *serving, struct error *err)
{
    static const struct {
        const char *name;
        int (*serve)(struct serving *serving, const json_t *request, struct error *err);
    } ops[] = {
        { "list", op_list },     { "seed", op_seed },     { "fetch", op_fetch },
        { "answer", op_answer }, { "forget", op_forget },
    };
    AUTO_JSON *request = NULL;
    TRY(channel_receive(&serving->channel, &request, err));
    for (size_t i = 0; i < COUNT(ops); i++)
        if (text_equal(ops[i].name, json_text_or_empty(request, "op")))
            return ops[i].serve(serving, request, err);
    return fail(err, -ENOTSUP, "this node's Cordon does not know that request; upgrade it");
}

static int send_output(struct transport *transport, const void *bytes, size_t len,
                       struct error *err)
{
    return fd_write_all(STDOUT_FILENO, bytes, len) < 0 ? fail(err, -EPIPE, "the submitter has gone")
                                                       : 0;
}

static int receive_input(struct transport *transport, struct buf *out, struct error *err)
{
    char piece[64 * KIB];
    struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
    ssize_t got = poll(&input, 1, IDLE_MS) > 0 ? read(STDIN_FILENO, piece, sizeof piece) : 0;
    if (got <= 0)
        return fail(err, -EPIPE, "the submitter has gone");
    return buf_add(out, piece, (size_t)got) < 0 ? fail_memory(err) : 0;
}

static int serve(struct serving *serving, char **argv, struct error *err)
{
    static struct transport standard = { send_output, receive_input };
    struct channel_keys keys;
    TRY(memory_protect(err));
    TRY(node_store_open(&serving->store, argv, err));
    TRY(channel_keys_derive(&serving->store.state, "", &keys, err));
    TRY(channel_open(&serving->channel, &standard, &keys, true, err));
    if (!text_equal(serving->channel.peer, getenv(SUBMITTER_VARIABLE) ?: ""))
        return fail(err, -EACCES, "this batch was submitted with another key");
    for (;;)
        TRY(serve_one(serving, err));
}

int verb_node_serve(char **argv)
{
    AUTO(serving_free) struct serving serving = { NODE_STORE_INIT };
    struct error err;
    return serve(&serving, argv, &err) == -EPIPE ? 0 : say_error(&err, EXIT_CORDON_FAILED);
}
