#include "scratch.h"

#include "lib/base/fd.h"
#include "lib/base/path.h"

#include <sodium.h>

#define PARENT "/dev/shm"

static char path[] = PARENT "/cordon-fuzz-XXXXXX";
static struct state state = { -1, path, path, path };

static void remove_folder(void)
{
    AUTO_CLOSE int parent = open(PARENT, O_PATH | O_CLOEXEC);
    tree_remove(parent, path_name(path));
}

const struct state *scratch_state(void)
{
    if (state.fd < 0) {
        REQUIRE(sodium_init() >= 0 && mkdtemp(path) && atexit(remove_folder) == 0);
        state.fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    }
    return &state;
}

void scratch_put(const char *name, const void *bytes, size_t len)
{
    AUTO_CLOSE int fd = create_beneath(scratch_state()->fd, name, O_WRONLY | O_TRUNC, 0600);
    REQUIRE(fd >= 0 && fd_write_all(fd, bytes, len) == 0);
}
