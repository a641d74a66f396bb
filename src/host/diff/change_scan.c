#include "host/diff/change_scan.h"

#include "lib/base/fd.h"
#include "lib/base/folder.h"
#include "lib/changeset/stored.h"

#include <stdio.h>
#include <sys/statvfs.h>

#define RESERVED_SPACE (16 * MIB)

void change_scan_free(struct change_scan *scan)
{
    changes_free(&scan->changes);
    strlist_free(&scan->moved_layers);
    changes_free(&scan->index);
}

uint64_t change_scan_room(const struct box *box)
{
    struct statvfs disk;
    if (fstatvfs(box->fd, &disk) < 0 || disk.f_blocks == 0)
        return UINT64_MAX;
    uint64_t room = (uint64_t)(geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize;
    return room > RESERVED_SPACE ? room - RESERVED_SPACE : 0;
}

int changes_program_start(const struct box *box, const char *mode, const int fds[CHANGES_FD_COUNT],
                          unsigned capture, struct child *child, struct error *err)
{
    char uid[16];
    snprintf(uid, sizeof uid, "%u", box->uid);
    char *const argv[] = { CHANGES_PROGRAM, (char *)mode, uid, NULL };
    const struct spawn how = { NULL, argv, NULL, fds, CHANGES_FD_COUNT, .own_session = true };
    return child_start(&how, capture, child, err);
}

static int run_scan(const struct box *box, const struct buf *request, int pack, struct buf *answer,
                    struct error *err)
{
    AUTO(child_free) struct child child = CHILD_INIT;
    AUTO_CLOSE int workspace = open_exactly(box->workspace, O_PATH | O_DIRECTORY);
    AUTO_CLOSE int input = fd_from_bytes(request->data, request->len);
    if (input < 0)
        return fail(err, input, "cannot start " CHANGES_PROGRAM ": %m");
    const int fds[CHANGES_FD_COUNT] = { input, -1, -1, workspace, box->fd, pack };
    TRY(changes_program_start(box, CHANGES_SCAN, fds, CAPTURE_OUTPUT, &child, err));
    int code = child_finish(&child, answer, 0, NULL, err);
    TRY(code);
    if (code == 1)
        return fail(err, -EIO, "cannot read the work of box %s: %s", box->name, buf_text(answer));
    return code == 0 ? 0 : fail(err, -EIO, CHANGES_PROGRAM " ended with %d", code);
}

static bool are_files_or_links(const struct changes *changes)
{
    for (EACH_CHANGE(at, changes))
        if (S_ISDIR(at->before.mode) || S_ISDIR(at->after.mode) || change_is_gitlink(at))
            return false;
    return true;
}

int change_scan_files(const struct box *box, struct change_scan_request request,
                      struct contents *contents, struct change_scan *scan, struct error *err)
{
    if (!origin_is_complete(box) || (!box->has_snapshot && record_count(box->fd) == 0 &&
                                     folder_is_empty(box->fd, COPY_FOLDER) == 1))
        return 0;
    TRY(box_refuse_pending_edits(box, err));
    request.pack = contents ? contents->new_pack : 0;
    request.started = box->copied * 1000;
    AUTO_BUF struct buf answer = { .limit = STORED_MAX };
    AUTO_BUF struct buf question = { .limit = STORED_MAX };
    buf_add(&question, &request, sizeof request);
    buf_put_changes(&question, &scan->index);
    if (question.failed)
        return fail_memory(err);
    TRY(run_scan(box, &question, contents ? contents->new_fd : -1, &answer, err));
    struct reader fields = reader_of(answer.data, answer.len);
    scan->files = reader_u64(&fields);
    scan->ignored = reader_u64(&fields);
    scan->special = reader_u64(&fields);
    scan->git_use = reader_u8(&fields);
    scan->uses_inner_git = reader_u8(&fields);
    reader_strlist(&fields, &scan->moved_layers);
    (request.depth == CHANGE_SCAN_CHECKPOINT ? reader_changes_with_git
                                             : reader_changes)(&fields, &scan->changes);
    struct stat pack = { 0 };
    if (reader_finish(&fields) < 0 || !are_files_or_links(&scan->changes) ||
        (contents && fstat(contents->new_fd, &pack) < 0))
        return fail(err, -EBADMSG, "the answer of " CHANGES_PROGRAM " cannot be read");
    if (contents)
        contents->new_size = (uint64_t)pack.st_size;
    return 0;
}
