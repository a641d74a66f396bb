/* cordon-changes: reads what a box left, and says how it differs from the base. It also
 * writes into a stopped box. */
#include "confined/changes/walk.h"
#include "host/state/syncs.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "lib/changeset/edit.h"
#include "lib/changeset/stored.h"
#include "lib/confine/root_plan.h"
#include "lib/confine/self.h"

#include <jansson.h>
#include <sodium.h>

/* Takes the ignore rules from the base and from SYNCED, which overrides it. */
static int take_rules(struct walk *walk, const struct changes *synced)
{
    const struct changes *const lists[] = { &walk->base, synced };
    for (size_t i = 0; i < COUNT(lists); i++)
        for (EACH_CHANGE(at, lists[i]))
            if (S_ISDIR(at->after.mode) && (i > 0 || !changes_find(synced, at->path)) &&
                !changes_add_copy(&walk->rules, at))
                return -ENOMEM;
    changes_sort(&walk->rules);
    return 0;
}

static int load_applies(struct walk *walk, struct changes *synced, struct error *err)
{
    AUTO(history_free) struct history history = { 0 };
    TRY(history_load(CHANGES_FD_BOX, &history, err));
    TRY(restored_load(CHANGES_FD_BOX, &walk->restored, err));
    if (changes_overlay(&walk->base, synced) < 0 ||
        changes_overlay(&walk->base, &history.applied) < 0 ||
        changes_move(&walk->branched, &history.branched) < 0)
        return fail_memory(err);
    return 0;
}

/* A checkpoint follows the box's own files, whatever was synced or applied, and holds no layer. A
 * file that a sync has brought counts as tracked. */
static int load_checkpoints(struct walk *walk, struct changes *synced, struct error *err)
{
    strlist_free(&walk->origin.layers);
    if (changes_overlay(synced, &walk->index) < 0)
        return fail_memory(err);
    SWAP(*synced, walk->index);
    return checkpoint_load_last(walk, CHANGES_FD_BOX, err);
}

static int load_base(struct walk *walk, struct error *err)
{
    AUTO(syncs_free) struct syncs syncs = { CHANGES_FD_BOX };
    AUTO_CHANGES struct changes synced = { 0 };
    TRY(origin_load(CHANGES_FD_BOX, &walk->origin, err));
    TRY(base_load(CHANGES_FD_BOX, &walk->base, err));
    TRY(syncs_sum(&syncs, walk->origin.sync, &synced, err));
    if (take_rules(walk, &synced) < 0)
        return fail_memory(err);
    if (walk->origin.layers.count > LAYERS_MAX)
        return fail(err, -EBADMSG, "it has too many layers");
    struct stat status;
    if (fstatat(CHANGES_FD_BOX, BASE_FILE, &status, 0) == 0)
        walk->base_time = version_of(&status).mtime;
    return (walk_is_checkpoint(walk) ? load_checkpoints : load_applies)(walk, &synced, err);
}

/* Opens all that the scan needs, and confines the process before it reads a box's file. */
static int open_and_confine(struct walk *walk, uid_t uid, struct error *err)
{
    walk->copy = open_beneath(CHANGES_FD_BOX, COPY_FOLDER, O_PATH | O_DIRECTORY);
    if (walk->copy < 0)
        return fail(err, walk->copy, "cannot open its copy: %m");
    contents_open(&walk->contents, CHANGES_FD_BOX);
    walk->contents.new_pack = walk->request.pack;
    walk->contents.new_fd = CHANGES_FD_PACK;
    struct path_rule rules[3 + 3 * LAYERS_MAX] = { { NULL, ACCESS_READ, walk->copy } };
    size_t count = 1;
    if (walk->contents.dir >= 0)
        rules[count++] = (struct path_rule){ NULL, ACCESS_READ, walk->contents.dir };
    if (walk->contents.checkpoints >= 0)
        rules[count++] = (struct path_rule){ NULL, ACCESS_READ, walk->contents.checkpoints };
    for (size_t i = 0; i < walk->origin.layers.count; i++) {
        const char *path = walk->origin.layers.items[i];
        struct walk_layer *layer = &walk->layers[i];
        AUTO_CLOSE int own = open_beneath(CHANGES_FD_BOX, layer_name(i).text, O_PATH);
        layer->upper = open_beneath(own, "upper", O_PATH | O_DIRECTORY);
        layer->lower = open_beneath(CHANGES_FD_WORKSPACE, path, O_PATH | O_DIRECTORY);
        layer->mask = open_beneath(own, LAYER_MASK, O_PATH | O_DIRECTORY);
        layer->is_in_place = layer_is_in_place(CHANGES_FD_BOX, i, path);
        if (layer->upper < 0 || (layer->mask < 0 && layer->mask != -ENOENT))
            return fail(err, layer->upper < 0 ? layer->upper : layer->mask,
                        "cannot open one of its layers: %m");
        rules[count++] = (struct path_rule){ NULL, ACCESS_READ, layer->upper };
        if (layer->lower >= 0)
            rules[count++] = (struct path_rule){ NULL, ACCESS_READ, layer->lower };
        if (layer->mask >= 0)
            rules[count++] = (struct path_rule){ NULL, ACCESS_READ, layer->mask };
    }
    close(CHANGES_FD_BOX);
    close(CHANGES_FD_WORKSPACE);
    return confine_file_reader(uid, uid, rules, count, err);
}

static int read_request(struct walk *walk)
{
    AUTO_BUF struct buf index = { .limit = STORED_MAX };
    TRY(fd_read_exactly(STDIN_FILENO, &walk->request, sizeof walk->request));
    TRY(fd_read_all(STDIN_FILENO, &index));
    struct reader fields = reader_of(index.data, index.len);
    reader_changes(&fields, &walk->index);
    return reader_finish(&fields);
}

static int scan(struct walk *walk, uid_t uid, struct error *err)
{
    walk->err = err;
    if (sodium_init() < 0 || read_request(walk) < 0)
        return fail(err, -EINVAL, CHANGES_PROGRAM " cannot read its request");
    TRY(load_base(walk, err));
    TRY(open_and_confine(walk, uid, err));
    TRY(walk_tree(walk));
    if (walk_is_checkpoint(walk) && ftruncate(CHANGES_FD_PACK, (off_t)walk->contents.new_size) < 0)
        return fail(err, -errno, "cannot write in the state folder: %m");
    AUTO_BUF struct buf answer = { .limit = STORED_MAX };
    buf_put_u64(&answer, walk->files);
    buf_put_u64(&answer, walk->ignored);
    buf_put_u64(&answer, walk->special);
    buf_put_u8(&answer, walk->origin.is_repository ? walk_git(walk->copy) : GIT_UNUSED);
    buf_put_u8(&answer, walk_inner_git(walk));
    buf_put_u32(&answer, (uint32_t)walk->origin.layers.count);
    for (size_t i = 0; i < walk->origin.layers.count; i++)
        buf_put_string(&answer, walk->layers[i].moved_to);
    buf_put_changes(&answer, &walk->changes);
    int result = answer.failed ?: fd_write_all(STDOUT_FILENO, answer.data, answer.len);
    return result < 0 ? fail(err, result, "cannot list the changes: %m") : 0;
}

static int edit(uid_t uid, bool finishes)
{
    struct error err;
    umask(0);
    if (confine_file_writer(uid, CHANGES_FD_WORKSPACE, &err) == 0)
        return editor_run(CHANGES_FD_WORKSPACE, STDIN_FILENO, finishes);
    fd_write_all(STDOUT_FILENO, err.text, strlen(err.text));
    return finishes ? EDITS_PARTLY_MADE : EDITS_NOT_MADE;
}

int main(int argc, char **argv)
{
    static struct walk walk = { .contents = CONTENTS_INIT };
    struct error err;
    const char *mode = argc == 3 ? argv[1] : "";
    uid_t uid = argc == 3 ? (uid_t)strtoul(argv[2], NULL, 10) : 0;
    /* _exit, because the handlers that exit runs may make calls that the filter forbids. */
    if (text_equal(mode, CHANGES_BINARY_HUNK))
        _exit(confine_file_reader(uid, uid, NULL, 0, &err) < 0 || binary_hunk_write() < 0);
    if (text_equal(mode, CHANGES_CHECK_CONTENT)) {
        json_object_seed(0); /* reads /dev/urandom, which Landlock is about to forbid */
        _exit(confine_file_reader(uid, uid, NULL, 0, &err) < 0 || content_check_serve() != -EPIPE);
    }
    if (text_equal(mode, CHANGES_EDIT) || text_equal(mode, CHANGES_FINISH))
        _exit(edit(uid, text_equal(mode, CHANGES_FINISH)));
    if (!text_equal(mode, CHANGES_SCAN))
        error_set(&err, -EINVAL, CHANGES_PROGRAM " is run by `cordon diff`, and not by hand");
    else if (scan(&walk, uid, &err) == 0)
        _exit(0);
    AUTO_BUF struct buf line = { 0 };
    text_escape(&line, err.text, strlen(err.text), ESCAPE_LINE);
    fd_write_all(STDOUT_FILENO, line.data, line.len);
    _exit(1);
}
