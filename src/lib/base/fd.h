/* Blocking input and output on descriptors. Each call gives a negative errno on failure. */
#pragma once

#include "lib/base/buf.h"

#include <sys/types.h>

#define FDS_PER_MESSAGE 4

int fd_write_all(int fd, const void *bytes, size_t len);
/* -EPIPE if the input ends first. */
int fd_read_exactly(int fd, void *bytes, size_t len);
/* Appends until the input ends; -EMSGSIZE at the buffer's limit. */
int fd_read_all(int fd, struct buf *out);
/* A file in memory that holds these bytes, open at its start: a child's input. */
int fd_from_bytes(const void *bytes, size_t len);
int fd_set_nonblocking(int fd);
/* A connected pair of local stream sockets. */
int fd_pair(int *one, int *other);
int fd_pipe(int *read_end, int *write_end);

/* One sendmsg or recvmsg, with up to FDS_PER_MESSAGE descriptors. They give the bytes moved. */
ssize_t fd_send_with(int socket, const void *bytes, size_t len, const int *fds, size_t fd_count);
ssize_t fd_receive_with(int socket, void *bytes, size_t len, int fds[FDS_PER_MESSAGE],
                        size_t *fd_count);

struct fd_path {
    char text[32];
};

/* "/proc/self/fd/N", for calls that take no descriptor. */
struct fd_path fd_path(int fd);

/* Closes every descriptor above standard error but those in KEEP. */
void fd_close_others(const int *keep, size_t count);
/* Opens /dev/null on any of 0, 1 and 2 that is closed, so that no file can take its place. */
int fd_fill_standard(void);
/* Raises the soft limit on open files to the hard one. */
void fd_raise_limit(void);
