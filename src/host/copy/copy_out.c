/* Brings a box's files to a staging folder beside their destination. Only cordon-mirror reads the
 * records that carry them, and it can write nowhere else. */
#include "host/checkpoint/pending.h"
#include "host/copy/interrupt.h"
#include "host/copy/mirror_program.h"
#include "host/copy/transfer.h"
#include "host/diff/change_scan.h"
#include "host/state/workspace_lock.h"
#include "lib/base/copy.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <sodium.h>
#include <sys/socket.h>

/* In the staging folder: what cordon-mirror writes, and the copy under its final name. */
#define ARRIVED "arrived"
#define NAMED "named"

/* A running box sends its own files. For a stopped one, a child does. */
struct sender {
    int records;
    int connection;
    int errors;
    struct child child;
    struct workspace_lock lock;
};

static void sender_close(struct sender *sender)
{
    close_fd(&sender->records);
    close_fd(&sender->connection);
    close_fd(&sender->errors);
    child_free(&sender->child);
    workspace_unlock(&sender->lock);
}

static int export_words(const struct box *box, const struct stored_folder *from,
                        struct strlist *words, struct error *err)
{
    AUTO_STRLIST struct strlist places = { 0 }, origins = { 0 };
    if (text_equal(from->name, COPY_FOLDER))
        TRY(transfer_layers(box, &places, &origins, err));
    strlist_add_all(words, (char *const[]){ "export", (char *)from->rest, NULL });
    for (size_t i = 0; i < places.count; i++) {
        strlist_add(words, places.items[i]);
        strlist_addf(words, "%s/%s", box->workspace, origins.items[i]);
    }
    return words->failed ? fail_memory(err) : 0;
}

static int send_from_stopped(const struct transfer *transfer, struct sender *sender,
                             struct error *err)
{
    const struct box *box = transfer->box;
    const struct stored_folder from = transfer_stored_folder(transfer);
    if (!from.inner)
        return transfer_refuse_stopped(transfer, err);
    AUTO_STRLIST struct strlist words = { 0 };
    TRY(workspace_lock_to_recover(transfer->state, box, &sender->lock, err));
    TRY(export_words(box, &from, &words, err));
    /* Only the hold on the box stays, so that a long copy keeps no other box waiting. */
    close_fd(&sender->lock.fd);
    AUTO_CLOSE int root = box_own_folder(box, from.name, err);
    AUTO_CLOSE int records = -1;
    TRY(root);
    close_fd(&sender->records);
    if (fd_pipe(&sender->records, &records) < 0)
        return fail(err, -errno, "cannot read box %s: %m", box->name);
    return mirror_program_start(words.items, box->uid,
                                (struct mirror_fds){ records, root, box->fd, -1 }, &sender->child,
                                err);
}

static int sender_start(const struct transfer *transfer, struct sender *sender, struct error *err)
{
    sender->connection =
        transfer_ask_box(transfer, "export", &sender->records, &sender->errors, err);
    if (sender->connection == -ESRCH)
        return send_from_stopped(transfer, sender, err);
    return sender->connection < 0 ? sender->connection : 0;
}

/* For records that ended early. */
static int sender_failure(struct sender *sender, struct error *err)
{
    AUTO_BUF struct buf said = { 0 };
    if (sender->child.pid > 0)
        TRY(mirror_program_finish(&sender->child, "copying", &said, err));
    char words[512];
    ssize_t len = recv(sender->errors, words, sizeof words, 0);
    text_escape(&said, words, len > 0 ? (size_t)len - (words[len - 1] == '\n') : 0, ESCAPE_LINE);
    return fail(err, -EIO, "%s", said.len > 0 ? said.data : "the box has stopped sending it");
}

static int receive(struct transfer *transfer, struct sender *sender, int stage, struct error *err)
{
    AUTO_CLOSE int arrived = make_folders_beneath(stage, ARRIVED, 0700);
    int result = arrived < 0 ? arrived : chown_if_root(arrived, "", transfer->box->uid);
    if (result < 0)
        return fail(err, result, "%m");
    char room[24];
    snprintf(room, sizeof room, "%ju", (uintmax_t)change_scan_room(&(struct box){ .fd = stage }));
    AUTO(child_free) struct child child = CHILD_INIT;
    AUTO_BUF struct buf said = { .limit = 4 * KIB };
    TRY(mirror_program_start((char *const[]){ "receive", room, NULL }, transfer->box->uid,
                             (struct mirror_fds){ sender->records, arrived, -1, -1 }, &child, err));
    close_fd(&sender->records);
    result = mirror_program_finish(&child, "copying", &said, err);
    if (result == -EIO && child.exit_code == 1 && said.len == 0)
        return sender_failure(sender, err);
    if (result == 0)
        parse_number(buf_text(&said), COPY_ENTRIES_MAX, &transfer->special);
    return result;
}

static void destination_free(struct destination *to)
{
    free(to->folder);
    close_fd(&to->fd);
    free(to->name);
}

static bool is_in_git(const char *path)
{
    for (size_t len; *(path += strspn(path, "/")); path += len)
        if (name_is_git(path, len = strcspn(path, "/")))
            return true;
    return false;
}

/* As with `cp`, the copy goes into a folder that exists, and otherwise takes that name. */
static int destination_open(const struct transfer *transfer, struct destination *to,
                            struct error *err)
{
    struct stat status = { 0 };
    AUTO_FREE char *path = without_final_slashes(transfer->host_path);
    AUTO_FREE char *parent = path ? path_parent(path) : NULL;
    if (!parent)
        return fail_memory(err);
    bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    if (status.st_mode && !is_folder && !S_ISREG(status.st_mode))
        return fail(err, -EINVAL, "%s is neither a plain file nor a folder", path);
    to->name = strdup(!is_folder                           ? path_name(path)
                      : names_contents(transfer->box_path) ? ""
                                                           : path_name(transfer->inner));
    to->folder = to->name ? realpath(is_folder ? path : parent, NULL) : NULL;
    to->fd = to->folder ? open_exactly(to->folder, O_PATH | O_DIRECTORY) : last_errno();
    if (to->fd < 0)
        return fail(err, to->fd, "cannot copy into %s: %m", is_folder ? path : parent);
    if (is_in_git(to->folder) || is_in_git(to->name))
        return fail(err, -EPERM,
                    "cp writes no .git, because git runs what is named there; `cordon apply %s "
                    "--branch NAME` brings the box's commits",
                    transfer->box->name);
    return 0;
}

/* Gives the folder that holds what is to be in the destination's. */
static int name_arrival(const struct transfer *transfer, int stage, const struct destination *to,
                        struct error *err)
{
    static const char arrival[] = ARRIVED "/" MIRROR_EXPORTED;
    struct stat status = { 0 };
    fstatat(stage, arrival, &status, AT_SYMLINK_NOFOLLOW);
    if (S_ISLNK(status.st_mode))
        return fail(err, -ELOOP, "it is a link; name the file or folder that it leads to");
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return fail(err, -EINVAL, "it is neither a plain file nor a folder");
    if (!S_ISDIR(status.st_mode) && !to->name[0])
        return fail(err, -ENOTDIR, "it is no folder");
    if (!S_ISDIR(status.st_mode) && text_ends_with(transfer->host_path, "/") &&
        access(transfer->host_path, F_OK) < 0)
        return fail(err, -ENOENT, "there is no folder %s", transfer->host_path);
    AUTO_CLOSE int named = to->name[0] ? make_folders_beneath(stage, NAMED, 0700)
                                       : open_beneath(stage, arrival, O_PATH | O_DIRECTORY);
    if (named < 0 || (to->name[0] && renameat(stage, arrival, named, to->name) < 0))
        return fail(err, -errno, "%m");
    return take_fd(&named);
}

static int copy_through(struct transfer *transfer, struct sender *sender, int stage,
                        const struct destination *to, struct error *err)
{
    AUTO_CLOSE int staged =
        receive(transfer, sender, stage, err) ?: name_arrival(transfer, stage, to, err);
    if (staged < 0)
        return fail_within(err, "cannot copy %s from box %s", transfer->inner, transfer->box->name);
    return copy_place(transfer, staged, to, err);
}

int transfer_out(struct transfer *transfer, struct error *err)
{
    AUTO(destination_free) struct destination to = { .fd = -1 };
    AUTO(sender_close) struct sender sender = { -1, -1, -1, CHILD_INIT, WORKSPACE_LOCK_INIT };
    TRY(transfer_resolve(transfer, err));
    TRY(destination_open(transfer, &to, err));
    AUTO_CLOSE int lock =
        pending_settle(transfer->box, err) ?: edit_lock(transfer->box, false, err);
    TRY(lock);
    TRY(sender_start(transfer, &sender, err));
    char name[32];
    snprintf(name, sizeof name, ".cordon-cp-%08x", randombytes_random());
    HOLD_INTERRUPTS;
    if (mkdirat(to.fd, name, 0700) < 0)
        return fail(err, -errno, "cannot write in %s: %m", to.folder);
    AUTO_CLOSE int stage = open_beneath(to.fd, name, O_RDONLY | O_DIRECTORY);
    int result = copy_through(transfer, &sender, stage, &to, err);
    tree_remove(to.fd, name);
    return result;
}
