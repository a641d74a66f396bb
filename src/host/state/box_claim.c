/* The lock that says which process runs or removes a box. */
#include "host/state/box.h"

int box_claim(struct box *box, struct error *err)
{
    AUTO_CLOSE int fd = create_beneath(box->fd, RUN_LOCK, O_RDWR, 0600);
    if (fd < 0)
        return fail(err, fd, "cannot lock box %s: %m", box->name);
    /* Unlike flock, an OFD lock can be tested without being taken, as box_is_running does. */
    struct flock whole = { .l_type = F_WRLCK };
    if (fcntl(fd, F_OFD_SETLK, &whole) < 0)
        return fail(err, -EBUSY, "box %s is running; `cordon stop %s` stops it", box->name,
                    box->name);
    box->lock = take_fd(&fd);
    /* Whoever claims a box may change its files. */
    unlinkat(box->fd, CHANGE_COUNT_FILE, 0);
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

void box_close(struct box *box)
{
    close_fd(&box->lock);
    close_fd(&box->fd);
    free(take_ptr(&box->workspace));
}
