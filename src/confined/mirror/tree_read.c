/* The loop behind tree_unpack. */
#include "confined/mirror/tree.h"
#include "confined/mirror/writer.h"
#include "lib/base/fd.h"

#include <sodium.h>
#include <stdio.h>

static int take_record(int in, struct writer *writer, struct mirror_record *record)
{
    static uint8_t bytes[MIRROR_RECORD_MAX];
    TRY(fd_read_exactly(in, bytes, sizeof(uint32_t)));
    struct reader header = reader_of(bytes, sizeof(uint32_t));
    uint32_t len = reader_u32(&header);
    TRY(len > sizeof bytes ? -EBADMSG : fd_read_exactly(in, bytes, len));
    TRY(mirror_record_parse(bytes, len, record));
    return writer_apply(writer, record);
}

int tree_read(int in, int (*open_root)(uint64_t number), struct error *err)
{
    AUTO(writer_close) struct writer writer = { open_root, .content = -1 };
    snprintf(writer.arriving, sizeof writer.arriving, ".cordon-arriving-%x", randombytes_random());
    for (struct mirror_record record = { 0 }; record.kind != MIRROR_DONE;) {
        int result = take_record(in, &writer, &record);
        if (result < 0)
            return fail(err, result, result == -EPIPE ? "it is cut short" : "%m");
    }
    return 0;
}
