/* What the tiers read from a box: the mirror records of the vm tier and of `cordon cp`, the
 * archives of a set-up, and WebAssembly modules. */
#include "scratch.h"

#include "box/system/archive.h"
#include "box/wasm/wasi_module.h"
#include "confined/mirror/receive.h"

#include <limits.h>

static int mirror_record(const char *bytes, size_t len, struct buf *result)
{
    struct mirror_record record;
    TRY(mirror_record_parse(bytes, len, &record));
    REQUIRE(record.mode <= 0777 && record.number + record.len <= INT64_MAX);
    if (record.kind == MIRROR_ENTER || record.kind == MIRROR_KEEP || record.kind == MIRROR_LINK ||
        record.kind == MIRROR_REMOVE)
        REQUIRE(record.name[0] && !strchr(record.name, '/') && !text_equal(record.name, ".."));
    EXPECT(mirror_record_put(result, &record) == 0);
    REQUIRE(result->len == len + sizeof(uint32_t));
    REQUIRE(memcmp(result->data + sizeof(uint32_t), bytes, len) == 0);
    return 0;
}

/* Whatever is admitted stays within the limits. */
static int copied_records(const char *bytes, size_t len, struct buf *result)
{
    struct intake intake = { .room = 64 * KIB };
    uint64_t data = 0;
    for (struct reader all = reader_of(bytes, len); all.left > 0;) {
        struct mirror_record record;
        size_t size;
        const void *blob = reader_blob(&all, &size);
        TRY(all.failed ? -EBADMSG : mirror_record_parse(blob, size, &record));
        TRY(intake_admit(&intake, &record));
        data += record.kind == MIRROR_DATA ? record.len : 0;
        REQUIRE(data <= intake.size && intake.size <= TREE_SIZE_MAX && record.mode <= 0777);
        REQUIRE(data + intake.room <= 64 * KIB && intake.written <= intake.file_size);
    }
    return buf_put_u64(result, intake.room);
}

static int wasi_module(const char *bytes, size_t len, struct buf *result)
{
    TRY(wasi_module_adapt(bytes, len, result));
    REQUIRE(memcmp(result->data, WASM_MAGIC, WASM_MAGIC_SIZE) == 0);
    return 0;
}

static struct buf *restored_paths;

static int note_restored(const struct archive_record *record, struct reader *in, int fd)
{
    for (size_t len; reader_string(in, PATH_MAX)[0];)
        reader_blob(in, &len);
    return buf_put_string(restored_paths, record->path);
}

/* As a set-up's result is unpacked on the host. What lies beside the tree must stay. */
static int system_archive(const char *bytes, size_t len, struct buf *result)
{
    int state = scratch_state()->fd;
    scratch_put("canary", "", 0);
    TRY(tree_remove(state, "tree"));
    AUTO_CLOSE int tree = make_folders_beneath(state, "tree", 0700);
    TRY(tree);
    struct reader in = reader_of(bytes, len);
    restored_paths = result;
    const struct archived_folder folder = { tree, -1, .finish_on_host = note_restored };
    int code = archive_restore_records(&in, &folder, NULL);
    struct stat canary;
    REQUIRE(fstatat(state, "canary", &canary, 0) == 0 && canary.st_nlink == 1);
    return code;
}

#define U32_0 "\0\0\0\0"
#define U64_0 U32_0 U32_0
#define NO_TEXT "\0\0\0\1\0"
/* From the mode's last two bytes to the time. */
#define STATUS(mode) U32_0 "\0\0" mode U64_0 U64_0 U64_0 U64_0 U64_0 U64_0

const struct fuzz_target fuzz_targets[] = {
    { "system-archive",
      system_archive,
      { SEED(ARCHIVE_MAGIC "\0\0\0\2.\0" STATUS("\101\355") NO_TEXT NO_TEXT
             "\0\0\0\1\0\0\0\2a\0" U32_0 NO_TEXT "\0\0\0\4./a\0" STATUS("\201\244")
                 NO_TEXT NO_TEXT U32_0 "\0\0\0\1x" U64_0 U32_0 NO_TEXT "\0\0\0\4./b\0" STATUS(
                     "\201\244") "\0\0\0\4./a\0" NO_TEXT U32_0 U32_0 NO_TEXT
                                 "\0\0\0\4./c\0" STATUS("\241\377") NO_TEXT
             "\0\0\0\3..\0" U32_0 U32_0 NO_TEXT NO_TEXT) } },
    { "mirror", mirror_record, { SEED("\6\0\0\0\2a\0\1\244\0\0\0\0\0\0\0\1\0\0\0\2b\0") } },
    { "copied",
      copied_records,
      /* A file of two bytes, and the second of them. */
      { SEED("\0\0\0\24\3\0\0\0\1\0\0\0\0\0\0\0\0\0\0\2\0\0\0\0"
             "\0\0\0\25\4\0\0\0\1\0\0\0\0\0\0\0\0\0\0\1\0\0\0\1x") } },
    { "wasm",
      wasi_module,
      {
          /* Types, imports, functions, globals, exports, elements and code. */
          SEED(WASM_MAGIC "\1\4\1\140\0\0"
                          "\2\34\1\26wasi_snapshot_preview1\1f\0\0"
                          "\3\2\1\0"
                          "\6\6\1\177\0\101\0\13"
                          "\7\12\1\6_start\0\1"
                          "\11\7\1\0\101\0\13\1\1"
                          "\12\11\1\7\0\2\100\20\0\13\13"),
      } },
    { 0 },
};
