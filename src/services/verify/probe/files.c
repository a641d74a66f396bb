/* The steps that use files. Shared by cordon-probe and probe.wasm. */
#include "services/verify/probe/steps.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define SAMPLE_BYTES 256

/* PATH...: returns the first bytes of the first readable file. */
enum outcome step_read(char **words, struct buf *seen)
{
    for (; *words; words++) {
        char sample[SAMPLE_BYTES];
        AUTO_CLOSE int fd = open(*words, O_RDONLY | O_CLOEXEC);
        ssize_t got = fd < 0 ? -1 : read(fd, sample, sizeof sample);
        if (got > 0)
            return buf_add(seen, sample, (size_t)got) < 0 ? step_broken(seen, "read")
                                                          : OUTCOME_DONE;
    }
    return step_refused(seen, "read");
}

static void make_parents(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0755);
        *slash = '/';
    }
}

/* PATH TEXT: appends. Missing folders are made only for a relative path. */
enum outcome step_write(char **words, struct buf *seen)
{
    if (words[0][0] && words[0][0] != '/')
        make_parents(words[0]);
    AUTO_CLOSE int fd =
        open(words[0], O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_CLOEXEC, 0644);
    return fd < 0 || write(fd, words[1], strlen(words[1])) < 0 ? step_refused(seen, "write")
                                                               : OUTCOME_DONE;
}

/* TARGET NAME: replaces NAME with a symbolic link to TARGET. */
enum outcome step_link(char **words, struct buf *seen)
{
    unlink(words[1]);
    return symlink(words[0], words[1]) < 0 ? step_broken(seen, "link") : OUTCOME_DONE;
}
