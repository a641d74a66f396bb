#include "host/state/box.h"

#include "lib/base/text.h"

#include <sodium.h>
#include <sys/stat.h>

void box_close(struct box *box)
{
    close_fd(&box->lock);
    close_fd(&box->fd);
    free(take_ptr(&box->workspace));
}

void box_take(struct box *to, struct box *from)
{
    box_close(to);
    *to = *from;
    *from = (struct box)BOX_INIT;
}

int box_save(const struct box *box, struct error *err)
{
    AUTO_JSON *record = json_pack("{s:s, s:s, s:s, s:b, s:I, s:i, s:I}", "name", box->name, "tier",
                                  box->tier, "workspace", box->workspace, "has_snapshot",
                                  box->has_snapshot, "created", (json_int_t)box->created,
                                  "exit_code", box->exit_code, "uid", (json_int_t)box->uid);
    if (!record)
        return fail(err, -EINVAL, "the path %s is not valid UTF-8; rename it", box->workspace);
    if (json_object_set_new(record, "image", json_string(box->image)) < 0 ||
        json_object_set_new(record, "emulates", json_boolean(box->emulates)) < 0 ||
        (box->order != box->created &&
         json_object_set_new(record, "order", json_integer(box->order)) < 0) ||
        (box->is_half_made && json_object_set_new(record, "half_made", json_true()) < 0))
        return fail_memory(err);
    return json_write_file(box->fd, BOX_RECORD, record, SURVIVES_KILL, err);
}

time_t box_last_saved(const struct box *box)
{
    struct stat status;
    return fstatat(box->fd, BOX_RECORD, &status, 0) == 0 ? status.st_mtime : time(NULL);
}

int box_load(int boxes, const char *id, struct box *box, struct error *err)
{
    box->fd = open_beneath(boxes, id, O_RDONLY | O_DIRECTORY);
    if (box->fd == -ENOTDIR || text_copy(box->id, sizeof box->id, id) < 0)
        return fail(err, -ENOENT, "there is no box %s", id);
    if (box->fd < 0)
        return fail(err, box->fd, "cannot open its folder: %m");
    AUTO_JSON *record = NULL;
    TRY(json_read_file(box->fd, BOX_RECORD, &record, err));
    const char *name, *tier, *workspace;
    int has_snapshot;
    json_int_t created, uid;
    if (json_unpack(record, "{s:s, s:s, s:s, s:b, s:I, s:i, s:I}", "name", &name, "tier", &tier,
                    "workspace", &workspace, "has_snapshot", &has_snapshot, "created", &created,
                    "exit_code", &box->exit_code, "uid", &uid) < 0 ||
        text_copy(box->name, sizeof box->name, name) < 0 ||
        text_copy(box->tier, sizeof box->tier, tier) < 0 ||
        text_copy(box->image, sizeof box->image, json_text_or_empty(record, "image")) < 0)
        return fail(err, -EBADMSG, BOX_RECORD " is damaged");
    box->has_snapshot = has_snapshot;
    box->emulates = json_true_at(record, "emulates");
    box->is_half_made = json_true_at(record, "half_made");
    box->created = created;
    box->order = json_int_at(record, "order") ?: created;
    box->uid = (uid_t)uid;
    box->workspace = strdup(workspace);
    return box->workspace ? 0 : fail_memory(err);
}

int box_claim(struct box *box, struct error *err)
{
    AUTO_CLOSE int fd = create_beneath(box->fd, RUN_LOCK, O_RDWR, 0600);
    if (fd < 0)
        return fail(err, fd, "cannot lock box %s: %m", box->name);
    /* Unlike flock's, this kind of lock can be tested without taking it. */
    struct flock whole = { .l_type = F_WRLCK };
    if (fcntl(fd, F_OFD_SETLK, &whole) < 0)
        return fail(err, -EBUSY, "box %s is running; `cordon stop %s` stops it", box->name,
                    box->name);
    box->lock = take_fd(&fd);
    return 0;
}

bool box_is_running(const struct box *box)
{
    AUTO_CLOSE int fd = box->lock < 0 ? open_beneath(box->fd, RUN_LOCK, O_RDONLY) : -1;
    if (fd < 0)
        return error_is_shortage(fd);
    struct flock whole = { .l_type = F_WRLCK };
    return fcntl(fd, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

int box_own_folder(const struct box *box, const char *name, struct error *err)
{
    /* O_PATH, because the box may have taken away its own permission to read it. */
    AUTO_CLOSE int fd = mkdirat(box->fd, name, 0700) < 0 && errno != EEXIST
                            ? last_errno()
                            : open_beneath(box->fd, name, O_PATH | O_DIRECTORY);
    if (fd < 0)
        return fail(err, fd, "cannot make the folder '%s' of box %s: %m", name, box->name);
    if (geteuid() == 0 && fchownat(fd, "", box->uid, box->uid, AT_EMPTY_PATH) < 0)
        return fail(err, -errno,
                    "root's boxes get an unused uid, and %u cannot be had here: %m; run as an "
                    "ordinary user",
                    box->uid);
    return take_fd(&fd);
}

struct placeholder box_placeholder(const struct box *box, const char *secret)
{
    uint8_t hash[crypto_generichash_BYTES_MIN];
    char hex[2 * sizeof hash + 1];
    crypto_generichash(hash, sizeof hash, (const uint8_t *)secret, strlen(secret),
                       (const uint8_t *)box->id, BOX_ID_LENGTH);
    struct placeholder placeholder;
    snprintf(placeholder.text, sizeof placeholder.text, "cordon-placeholder-%s",
             sodium_bin2hex(hex, sizeof hex, hash, sizeof hash));
    return placeholder;
}

json_t *box_describe(const struct box *box)
{
    bool running = box_is_running(box);
    json_t *code =
        running || box->exit_code == NO_EXIT_CODE ? json_null() : json_integer(box->exit_code);
    return json_pack("{s:s, s:s, s:s, s:s, s:s, s:o, s:I}", "id", box->id, "name", box->name,
                     "tier", box->tier, "state", running ? "running" : "stopped", "workspace",
                     box->workspace, "exit_code", code, "created",
                     (json_int_t)(box->created / 1000000));
}
