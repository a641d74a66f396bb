#include "host/state/listeners.h"

#include "lib/base/file.h"

#include <stdio.h>
#include <sys/file.h>

#define FOLDER "listeners"

/* Uses an OFD lock, which several listeners can share and which can be tested without taking it. */
int listener_mark(const struct state *state, uint16_t port, struct error *err)
{
    char name[8];
    snprintf(name, sizeof name, "%u", port);
    AUTO_CLOSE int folder = state_folder(state, FOLDER, err);
    TRY(folder);
    AUTO_CLOSE int fd = create_beneath(folder, name, O_RDWR, 0600);
    if (fd < 0 || fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK }) < 0)
        return fail(err, fd < 0 ? fd : -errno, "cannot lock %s/" FOLDER "/%s: %m", state->path,
                    name);
    return take_fd(&fd);
}

/* Both an fcntl lock and a flock lock count. */
static int is_locked(int fd)
{
    struct flock other = { .l_type = F_WRLCK };
    if (fcntl(fd, F_OFD_GETLK, &other) < 0)
        return last_errno();
    return other.l_type != F_UNLCK || flock(fd, LOCK_SH | LOCK_NB) < 0;
}

int listener_refuse(const struct state *state, uint16_t port, struct error *err)
{
    char path[sizeof FOLDER "/65535"];
    snprintf(path, sizeof path, FOLDER "/%u", port);
    AUTO_CLOSE int fd = open_beneath(state->fd, path, O_RDONLY);
    int locked = fd < 0 ? fd : is_locked(fd);
    if (locked == 0 || locked == -ENOENT)
        return 0;
    if (locked < 0)
        return fail(err, locked, "cannot tell whether Cordon listens on port %u: %m", port);
    return fail(err, -EACCES, "Cordon itself listens on port %u, which no policy can open", port);
}
