/* Creating a box: its id, its name, its uid and its folders. */
#include "host/state/box.h"

#include <grp.h>
#include <pwd.h>
#include <sodium.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>

#define ORDER_FILE "last-box"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* Above the ranges that useradd and systemd hand out, and below 2^31. Each box takes four. */
#define UNUSED_UID_FIRST 0x70000000U
#define UNUSED_UID_BLOCKS 0x00400000U

uid_t box_choose_uid(void)
{
    while (geteuid() == 0) {
        uid_t uid = UNUSED_UID_FIRST + 4 * randombytes_uniform(UNUSED_UID_BLOCKS);
        if (!getpwuid(uid) && !getgrgid(uid))
            return uid;
    }
    return geteuid();
}

/* Gives NOW, or a value above the last box's if the clock has stepped back since then. Boxes that
 * are created at the same moment may have any order, so this needs no lock. */
static int64_t next_order(const struct state *state, int64_t now)
{
    int64_t last = 0;
    AUTO_CLOSE int fd = create_beneath(state->fd, ORDER_FILE, O_RDWR, 0600);
    if (pread(fd, &last, sizeof last, 0) == sizeof last && last >= now && last < INT64_MAX)
        now = last + 1;
    (void)!pwrite(fd, &now, sizeof now, 0);
    return now;
}

static int make_box(const struct state *state, int boxes, struct box *box, struct error *err)
{
    uint8_t random[BOX_ID_LENGTH / 2];
    randombytes_buf(random, sizeof random);
    sodium_bin2hex(box->id, sizeof box->id, random, sizeof random);
    if (!box->name[0])
        snprintf(box->name, sizeof box->name, "box-%.8s", box->id);
    struct timeval now;
    gettimeofday(&now, NULL);
    box->created = (int64_t)now.tv_sec * 1000000 + now.tv_usec;
    box->copied = box->copied ?: box->created;
    box->order = next_order(state, box->created);
    box->uid = box_choose_uid();
    box->fd = mkdirat(boxes, box->id, 0700) < 0
                  ? last_errno()
                  : open_beneath(boxes, box->id, O_RDONLY | O_DIRECTORY);
    if (box->fd < 0)
        return fail(err, box->fd, "cannot make the box's folder: %m");
    if (box_claim(box, err) == 0 && box_save(box, err) == 0)
        return 0;
    tree_remove(boxes, box->id);
    return error_code(err->code);
}

int box_check_name(const char *name, struct error *err)
{
    if (!name[0] || strlen(name) > BOX_NAME_MAX)
        return fail(err, -EINVAL, "a box's name has 1 to %d characters", BOX_NAME_MAX);
    if (!strchr(NAME_CHARACTERS, name[0]) || name[strspn(name, NAME_CHARACTERS "._-")])
        return fail(err, -EINVAL,
                    "'%s' cannot name a box; use letters and digits, then also '.', '_' and '-'",
                    name);
    return 0;
}

int box_lock_names(const struct state *state, struct error *err)
{
    int lock = file_lock(state->fd, "names.lock");
    return lock < 0 ? fail(err, lock, "cannot lock %s/names.lock: %m", state->path) : lock;
}

int box_create(const struct state *state, struct box *box, struct error *err)
{
    AUTO_CLOSE int boxes = state_folder(state, BOXES_FOLDER, err);
    TRY(boxes);
    if (!box->name[0])
        return make_box(state, boxes, box, err);
    TRY(box_check_name(box->name, err));
    AUTO_CLOSE int naming = box_lock_names(state, err);
    TRY(naming);
    AUTO(box_close) struct box other = BOX_INIT;
    int result = box_find_named(state, box->name, &other, err);
    if (result == 0)
        return fail(err, -EEXIST, "the name %s is in use; choose another", box->name);
    return result == -ENOENT ? make_box(state, boxes, box, err) : result;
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
