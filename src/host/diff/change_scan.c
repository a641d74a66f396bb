#include "host/diff/change_scan.h"

#include "host/state/history.h"
#include "lib/base/fd.h"
#include "lib/base/listing.h"
#include "lib/base/spawn.h"
#include "lib/changeset/stored.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/statvfs.h>

#define ROOM_KEPT_BACK (16 * MIB)

void survey_free(struct survey *survey)
{
    changes_free(&survey->changes);
    strlist_free(&survey->moved_layers);
    changes_free(&survey->index);
}

uint64_t survey_room(const struct box *box)
{
    struct statvfs disk;
    if (fstatvfs(box->fd, &disk) < 0 || disk.f_blocks == 0)
        return UINT64_MAX;
    uint64_t room = (uint64_t)(geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize;
    return room > ROOM_KEPT_BACK ? room - ROOM_KEPT_BACK : 0;
}

static int ask(const struct box *box, const struct buf *request, int pack, struct buf *answer,
               struct error *err)
{
    AUTO_FREE char *program = installed_path(SURVEY_PROGRAM, err);
    if (!program)
        return error_code(err->code);
    AUTO_CLOSE int workspace = open_exactly(box->workspace, O_PATH | O_DIRECTORY);
    AUTO_CLOSE int input = memfd_create("survey-request", MFD_CLOEXEC);
    if (input < 0 || fd_write_all(input, request->data, request->len) < 0 ||
        lseek(input, 0, SEEK_SET) < 0)
        return fail(err, -errno, "cannot start " SURVEY_PROGRAM ": %m");
    const struct spawn how = {
        .path = program,
        .argv = (char *const[]){ SURVEY_PROGRAM, NULL },
        .fds = (const int[]){ input, -1, -1, box->fd, workspace, pack },
        .fd_count = SURVEY_FD_PACK + 1,
        .own_session = true,
    };
    int code = spawn_capture(&how, answer, 0, err);
    TRY(code);
    if (code == 1)
        return fail(err, -EIO, "cannot read the work of box %s: %s", box->name, buf_text(answer));
    return code == 0 ? 0 : fail(err, -EIO, SURVEY_PROGRAM " ended with %d", code);
}

static bool are_files_or_links(const struct changes *changes)
{
    for (size_t i = 0; i < changes->count; i++)
        if (S_ISDIR(changes->items[i].before.mode) || S_ISDIR(changes->items[i].after.mode) ||
            change_is_gitlink(&changes->items[i]))
            return false;
    return true;
}

int survey_files(const struct box *box, enum survey_depth depth, bool with_ignored,
                 struct contents *contents, struct survey *survey, struct error *err)
{
    if (!origin_is_whole(box) || (!box->has_snapshot && record_count(box->fd) == 0 &&
                                  folder_is_empty(box->fd, COPY_FOLDER) == 1))
        return 0;
    struct survey_request request;
    explicit_bzero(&request, sizeof request);
    request.depth = depth;
    request.with_ignored = with_ignored;
    request.uid = box->uid;
    request.pack = contents ? contents->new_pack : 0;
    request.room = survey_room(box);
    request.started = box->created * 1000;
    AUTO_BUF struct buf answer = { .limit = STORED_MAX };
    AUTO_BUF struct buf question = { .limit = STORED_MAX };
    buf_add(&question, &request, sizeof request);
    buf_put_changes(&question, &survey->index);
    if (question.failed)
        return fail_memory(err);
    TRY(ask(box, &question, contents ? contents->new_fd : -1, &answer, err));
    struct reader fields = reader_of(answer.data, answer.len);
    survey->files = reader_u64(&fields);
    survey->ignored = reader_u64(&fields);
    survey->special = reader_u64(&fields);
    survey->git_use = reader_u8(&fields);
    survey->uses_inner_git = reader_u8(&fields);
    reader_strlist(&fields, &survey->moved_layers);
    reader_changes(&fields, &survey->changes);
    struct stat pack = { 0 };
    if (reader_finish(&fields) < 0 || !are_files_or_links(&survey->changes) ||
        (contents && fstat(contents->new_fd, &pack) < 0))
        return fail(err, -EBADMSG, "the answer of " SURVEY_PROGRAM " cannot be read");
    if (contents)
        contents->new_size = (uint64_t)pack.st_size;
    return 0;
}
