#include "lib/base/fd.h"

#include "lib/base/error.h"
#include "lib/base/sanitizer.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>

/* Another program that shares the descriptor may have made it non-blocking. On a blocking socket,
 * EAGAIN means that its timeout has passed. */
static int wait_to_retry(int fd, short events)
{
    if (errno != EAGAIN && errno != EINTR)
        return last_errno();
    if (errno == EAGAIN && !(fcntl(fd, F_GETFL) & O_NONBLOCK))
        return -EAGAIN;
    struct pollfd waited = { .fd = fd, .events = events };
    return poll(&waited, 1, -1) < 0 && errno != EINTR ? last_errno() : 0;
}

int fd_write_all(int fd, const void *bytes, size_t len)
{
    for (size_t done = 0; done < len;) {
        ssize_t written = write(fd, (const char *)bytes + done, len - done);
        if (written < 0)
            TRY(wait_to_retry(fd, POLLOUT));
        else
            done += (size_t)written;
    }
    return 0;
}

int fd_read_exactly(int fd, void *bytes, size_t len)
{
    for (size_t done = 0; done < len;) {
        ssize_t got = read(fd, (char *)bytes + done, len - done);
        if (got == 0)
            return -EPIPE;
        if (got < 0)
            TRY(wait_to_retry(fd, POLLIN));
        else
            done += (size_t)got;
    }
    return 0;
}

int fd_read_all(int fd, struct buf *out)
{
    char chunk[16 * KIB];
    size_t used = 0;
    int result = 0;
    for (ssize_t got = 1; got != 0 && result == 0;) {
        got = read(fd, chunk, sizeof chunk);
        result = got < 0 ? wait_to_retry(fd, POLLIN) : buf_add(out, chunk, (size_t)got);
        used = MAX(used, (size_t)MAX(got, 0));
    }
    explicit_bzero(chunk, used);
    return result;
}

int fd_from_bytes(const void *bytes, size_t len)
{
    AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
    TRY(fd < 0 ? last_errno() : fd_write_all(fd, bytes, len));
    return lseek(fd, 0, SEEK_SET) < 0 ? last_errno() : take_fd(&fd);
}

int fd_set_nonblocking(int fd)
{
    int flags = fcntl(fd, F_GETFL);
    return flags < 0 || fcntl(fd, F_SETFL, flags | O_NONBLOCK) < 0 ? last_errno() : 0;
}

int fd_pair(int *one, int *other)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return last_errno();
    *one = ends[0];
    *other = ends[1];
    return 0;
}

int fd_pipe(int *read_end, int *write_end)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return last_errno();
    *read_end = ends[0];
    *write_end = ends[1];
    return 0;
}

union rights {
    struct cmsghdr header;
    char space[CMSG_SPACE(FDS_PER_MESSAGE * sizeof(int))];
};

ssize_t fd_send_with(int socket, const void *bytes, size_t len, const int *fds, size_t fd_count)
{
    union rights rights = { 0 };
    struct iovec data = { .iov_base = (void *)bytes, .iov_len = len };
    struct msghdr message = { .msg_iov = &data, .msg_iovlen = 1 };
    if (fd_count > FDS_PER_MESSAGE)
        return -EINVAL;
    if (fd_count > 0) {
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        rights.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
        memcpy(rights.space + CMSG_LEN(0), fds, fd_count * sizeof(int));
        message.msg_control = &rights;
        message.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
    }
    ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
    return sent < 0 ? last_errno() : sent;
}

ssize_t fd_receive_with(int socket, void *bytes, size_t len, int fds[FDS_PER_MESSAGE],
                        size_t *fd_count)
{
    union rights rights = { 0 };
    struct iovec data = { .iov_base = bytes, .iov_len = len };
    struct msghdr message = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights
    };
    *fd_count = 0;
    ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    if (got < 0)
        return last_errno();
    if (rights.header.cmsg_level == SOL_SOCKET && rights.header.cmsg_type == SCM_RIGHTS) {
        *fd_count = (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(fds, rights.space + CMSG_LEN(0), *fd_count * sizeof(int));
    }
    return got;
}

struct fd_path fd_path(int fd)
{
    struct fd_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

static void close_between(unsigned first, unsigned last)
{
    if (first > last || close_range(first, last, 0) == 0)
        return;
    for (unsigned fd = first; fd <= MIN(last, (unsigned)getdtablesize()); fd++)
        close((int)fd);
}

void fd_close_others(const int *keep, size_t count)
{
    for (int first = STDERR_FILENO + 1;;) {
        int next_kept = INT_MAX;
#ifdef __SANITIZE_ADDRESS__
        if (first <= SANITIZER_REPORT_FD)
            next_kept = SANITIZER_REPORT_FD;
#endif
        for (size_t i = 0; i < count; i++)
            if (keep[i] >= first && keep[i] < next_kept)
                next_kept = keep[i];
        close_between((unsigned)first, (unsigned)next_kept - 1);
        if (next_kept == INT_MAX)
            return;
        first = next_kept + 1;
    }
}
