/* cordon-mirror: writes what a guest says it changed into the box's own folders. The vm tier starts
 * it in a box of the process tier, where those folders are all that it can write. It answers each
 * round that was asked for with one byte. */
#include "confined/mirror/writer.h"
#include "lib/base/error.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/link/control.h"

#include <stdio.h>
#include <string.h>
#include <sys/random.h>

static int open_root(uint64_t number)
{
    char path[32];
    snprintf(path, sizeof path, MIRROR_ROOT_PATH, (uintmax_t)number);
    return open_exactly(path, O_RDONLY | O_DIRECTORY);
}

static int take_record(struct writer *writer)
{
    static uint8_t bytes[MIRROR_RECORD_MAX];
    TRY(fd_read_exactly(CONTROL_LINK_FD, bytes, sizeof(uint32_t)));
    struct reader header = reader_of(bytes, sizeof(uint32_t));
    uint32_t len = reader_u32(&header);
    TRY(len > sizeof bytes ? -EBADMSG : fd_read_exactly(CONTROL_LINK_FD, bytes, len));
    struct mirror_record record;
    TRY(mirror_record_parse(bytes, len, &record));
    TRY(writer_apply(writer, &record));
    return record.kind == MIRROR_DONE ? fd_write_all(CONTROL_LINK_FD, "", 1) : 0;
}

int main(void)
{
    struct writer writer = { open_root, .content = -1 };
    uint64_t unique = 0;
    int result = getrandom(&unique, sizeof unique, 0) < 0 ? last_errno() : 0;
    snprintf(writer.arriving, sizeof writer.arriving, ".cordon-arriving-%jx", (uintmax_t)unique);
    while (result == 0)
        result = take_record(&writer);
    writer_close(&writer);
    if (result != -EPIPE && result != -ECONNRESET)
        fprintf(stderr, "cannot write a change: %s\n", strerror(-result));
    return EXIT_FAILURE;
}
