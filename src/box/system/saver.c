/* A client sends one enum save_kind, and gets a struct error whose code is 0 for success. */
#include "box/system/sudo.h"
#include "box/system/system.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/link/system.h"

#include <poll.h>
#include <sys/param.h>
#include <sys/socket.h>

#define REST_MIN_MS 30000
#define REST_PER_WORK 10

/* Where the user is uid 0 under another name, `sudo chown $USER` gives a file to a uid that is not
 * the user's. This gives it to the one that is. */
static void give_to_user(const char *path, struct stat *status)
{
    uid_t uid = status->st_uid == BOX_UID ? 0 : status->st_uid;
    gid_t gid = status->st_gid == BOX_UID ? 0 : status->st_gid;
    if ((uid == status->st_uid && gid == status->st_gid) || lchown(path + 1, uid, gid) < 0)
        return;
    status->st_uid = uid;
    status->st_gid = gid;
}

static int save(struct archived_folder parts[SYSTEM_PARTS], enum save_kind kind, struct error *err)
{
    for (size_t i = 0; i < (kind == SAVE_ROOT ? 1 : SYSTEM_PARTS); i++)
        TRY(archive_save(&parts[i], kind == SAVE_LAST ? ARCHIVE_COMPARED : ARCHIVE_CHANGED, err));
    return 0;
}

static void serve(struct archived_folder parts[SYSTEM_PARTS], int listening)
{
    AUTO_CLOSE int client = accept4(listening, NULL, NULL, SOCK_CLOEXEC);
    struct error result = { 0 };
    char kind;
    if (fd_read_exactly(client, &kind, 1) < 0)
        return;
    save(parts, (enum save_kind)kind, &result);
    send(client, &result, sizeof result, MSG_NOSIGNAL);
}

/* A timed save that fails is not reported, since the last one reports the same failure. */
_Noreturn void saver_run(const struct platform *platform,
                         struct archived_folder parts[SYSTEM_PARTS], int listening)
{
    parts[PART_ROOT].on_change = platform->user_is_root ? give_to_user : NULL;
    for (uint64_t due = monotonic_milliseconds() + REST_MIN_MS;;) {
        uint64_t now = monotonic_milliseconds();
        if (now >= due) {
            save(parts, SAVE_ALL, NULL);
            uint64_t end = monotonic_milliseconds();
            due = end + MAX(REST_MIN_MS, REST_PER_WORK * (end - now));
        } else if (poll(&(struct pollfd){ listening, POLLIN }, 1, (int)(due - now)) > 0) {
            serve(parts, listening);
        }
    }
}

int system_save(enum save_kind kind, struct error *err)
{
    AUTO_CLOSE int saver = system_dial(SYSTEM_SAVE_SOCKET);
    struct error result;
    if (saver < 0 || fd_write_all(saver, &(char){ (char)kind }, 1) < 0 ||
        fd_read_exactly(saver, &result, sizeof result) < 0)
        return fail(err, -EPIPE, "cannot save the system: " SYSTEM_SAVE_SOCKET " does not answer");
    return result.code < 0 ? fail(err, result.code, "%s", result.text) : 0;
}

int system_finish(struct error *err)
{
    AUTO_CLOSE int keeper = system_dial(SYSTEM_SUDO_SOCKET);
    char end = SUDO_KILL_ALL;
    if (fd_write_all(keeper, &end, 1) == 0)
        fd_read_exactly(keeper, &end, 1);
    return system_save(SAVE_LAST, err);
}
