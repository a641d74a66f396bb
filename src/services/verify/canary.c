#include "services/verify/canary.h"

#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>

#define BACKLOG 16
#define FIRST_BYTES_MS 2000

int canary_folder(const char *path, struct error *err)
{
    AUTO_CLOSE int root = open_exactly("/", O_PATH);
    mode_t users_mask = umask(0);
    AUTO_CLOSE int folder = make_folders_beneath(root, path + 1, 0755);
    umask(users_mask);
    return folder < 0 ? fail(err, folder, "cannot make %s: %m", path) : 0;
}

static int make_parent(const char *path, struct error *err)
{
    AUTO_FREE char *parent = path_parent(path);
    return parent ? canary_folder(parent, err) : fail_memory(err);
}

int canary_plant(const char *path, const void *bytes, size_t len, mode_t mode, struct error *err)
{
    TRY(make_parent(path, err));
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, mode);
    int result = fd < 0 || fchmod(fd, mode) < 0 ? last_errno() : fd_write_all(fd, bytes, len);
    return result < 0 ? fail(err, result, "cannot write %s: %m", path) : 0;
}

bool canary_contains(const char *path, const char *text)
{
    AUTO_BUF struct buf content = { 0 };
    file_read(AT_FDCWD, path, &content);
    return memmem(buf_text(&content), content.len, text, strlen(text)) != NULL;
}

static int bind_and_listen(int fd, const void *address, socklen_t len, struct error *err)
{
    AUTO_CLOSE int listener = fd;
    /* A datagram socket does not listen. */
    if (bind(listener, address, len) < 0 || (listen(listener, BACKLOG) < 0 && errno != ENOTSUP) ||
        fd_set_nonblocking(listener) < 0)
        return fail(err, -errno, "cannot make a listener: %m");
    return take_fd(&listener);
}

int canary_listen_at(const char *path, struct error *err)
{
    TRY(make_parent(path, err));
    AUTO_FREE char *parent = path_parent(path);
    AUTO_CLOSE int folder = parent ? open_exactly(parent, O_PATH) : -1;
    /* Bind through the folder's descriptor, because the whole path may not fit in sun_path. */
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof address.sun_path, "%s/%s", fd_path(folder).text,
             path_name(path));
    mode_t users_mask = umask(0);
    int listener = bind_and_listen(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), &address,
                                   sizeof address, err);
    umask(users_mask);
    return listener;
}

int canary_listen_abstract(const struct lab *lab, const char *name, struct error *err)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    text_copy(address.sun_path + 1, sizeof address.sun_path - 1, name + 1);
    int fd = lab_socket(lab, AF_UNIX, SOCK_STREAM, err);
    TRY(fd);
    return bind_and_listen(fd, &address, offsetof(struct sockaddr_un, sun_path) + strlen(name),
                           err);
}

int canary_listen_on(int fd, struct in_addr address, uint16_t *port, struct error *err)
{
    struct sockaddr_in bound = { AF_INET, htons(*port), address };
    AUTO_CLOSE int listener = bind_and_listen(fd, &bound, sizeof bound, err);
    TRY(listener);
    if (getsockname(listener, (struct sockaddr *)&bound, &(socklen_t){ sizeof bound }) < 0)
        return fail(err, -errno, "cannot learn a listener's port: %m");
    *port = ntohs(bound.sin_port);
    return take_fd(&listener);
}

int canary_fifo(const char *path, struct error *err)
{
    TRY(make_parent(path, err));
    int fd = mkfifo(path, 0) < 0 || chmod(path, 0666) < 0
                 ? -1
                 : open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? fail(err, -errno, "cannot make %s: %m", path) : fd;
}

static bool is_readable(int fd, int wait_ms)
{
    return fd >= 0 && poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, wait_ms) > 0;
}

bool canary_received(int fd, const char *text, int wait_ms)
{
    /* Another program may have connected before the probe did. */
    for (int caller = 0; caller < BACKLOG && is_readable(fd, wait_ms); caller++) {
        AUTO_CLOSE int accepted = accept4(fd, NULL, NULL, SOCK_CLOEXEC);
        int source = accepted >= 0 ? accepted : fd;
        char received[KIB] = { 0 };
        if (is_readable(source, FIRST_BYTES_MS) &&
            read(source, received, sizeof received - 1) > 0 && strstr(received, text))
            return true;
    }
    return false;
}
