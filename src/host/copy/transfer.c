#include "host/copy/transfer.h"

#include "host/audit/audit.h"
#include "host/control/job.h"
#include "host/diff/change_scan.h"
#include "host/state/layer_place.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/link/control.h"

void transfer_free(struct transfer *transfer)
{
    free(transfer->inner);
    strmap_free(&transfer->left_out);
    strmap_free(&transfer->hazards);
    strmap_free(&transfer->blockers);
}

int transfer_resolve(struct transfer *transfer, struct error *err)
{
    const char *typed = transfer->box_path, *in_home = path_within(typed, "~");
    AUTO_FREE char *whole = in_home ? text_format("%s/%s", transfer->state->home, in_home)
                                    : path_join(box_inner_path(transfer->box), typed);
    AUTO_BUF struct buf plain = { 0 };
    for (char *rest = whole, *part; (part = strsep(&rest, "/"));) {
        if (text_equal(part, "..") && plain.len > 0)
            plain.data[plain.len = (size_t)(strrchr(plain.data, '/') - plain.data)] = '\0';
        else if (part[0] && !text_equal(part, ".") && !text_equal(part, ".."))
            buf_printf(&plain, "/%s", part);
    }
    buf_add_text(&plain, plain.len > 0 ? "" : "/");
    transfer->inner = whole ? buf_take(&plain) : NULL;
    return transfer->inner ? 0 : fail_memory(err);
}

char *without_final_slashes(const char *path)
{
    size_t len = strlen(path);
    while (len > 1 && path[len - 1] == '/')
        len--;
    return strndup(path, len);
}

bool names_contents(const char *path)
{
    AUTO_FREE char *trimmed = without_final_slashes(path);
    const char *name = path_name(trimmed ?: path);
    return !name[0] || text_equal(name, ".") || text_equal(name, "..");
}

int transfer_note(struct strmap *notes, const char *path, const char *why, struct error *err)
{
    return strlist_add(&notes->values, why) < 0 || strlist_add(&notes->keys, path) < 0
               ? fail_memory(err)
               : 0;
}

int transfer_record(const struct transfer *transfer, const char *direction, const char *host_path,
                    struct error *err)
{
    AUTO(audit_close) struct audit *audit = NULL;
    TRY(audit_open(transfer->state, transfer->box, &audit, err));
    json_t *fields =
        json_pack("{s:s, s:o, s:o, s:I, s:I}", "direction", direction, "path",
                  json_lossy(transfer->inner), "host_path", json_lossy(host_path), "files",
                  (json_int_t)transfer->files, "bytes", (json_int_t)transfer->bytes);
    return audit_record(audit, "copy", SOURCE_HOST, fields, err);
}

/* The workspace is tried first, because it usually lies in the home folder. */
struct stored_folder transfer_stored_folder(const struct transfer *transfer)
{
    struct stored_folder folders[] = { { box_inner_path(transfer->box), COPY_FOLDER },
                                       { transfer->state->home, HOME_FOLDER } };
    for (size_t i = 0; i < COUNT(folders); i++)
        if ((folders[i].rest = path_within(transfer->inner, folders[i].inner)))
            return folders[i];
    return (struct stored_folder){ 0 };
}

int transfer_refuse_stopped(const struct transfer *transfer, struct error *err)
{
    return fail(err, -ENOENT, "box %s is not running, so it has only its workspace and ~, not %s",
                transfer->box->name, transfer->inner);
}

int transfer_layers(const struct box *box, struct strlist *places, struct strlist *origins,
                    struct error *err)
{
    AUTO(origin_free) struct origin origin = { 0 };
    AUTO(change_scan_free) struct change_scan scan = { 0 };
    const struct strlist *moved = &scan.moved_layers;
    TRY(origin_load_complete(box, &origin, err));
    for (size_t i = 0; i < origin.layers.count; i++) {
        bool is_in_place = layer_is_in_place(box->fd, i, origin.layers.items[i]);
        if (!is_in_place && moved->count == 0)
            TRY(change_scan_files(box, (struct change_scan_request){ CHANGE_SCAN_COUNT }, NULL,
                                  &scan, err));
        strlist_add(places, is_in_place        ? origin.layers.items[i]
                            : i < moved->count ? moved->items[i]
                                               : "");
    }
    SWAP(*origins, origin.layers);
    return places->failed ? fail_memory(err) : 0;
}

int transfer_ask_box(const struct transfer *transfer, const char *operation, int *output,
                     int *errors, struct error *err)
{
    AUTO(job_request_free) struct job_request job = { .folder = "/" };
    AUTO_CLOSE int input = -1, its_input = -1, its_output = -1, its_errors = -1;
    strlist_add(&job.argv, BOX_INIT_PATH);
    int result = strlist_add_all(&job.argv, (char *const[]){ "files",
                                                             (char *)operation, transfer->inner, NULL })
                     ?: fd_pair(&input, &its_input) ?: fd_pair(output, &its_output)
                     ?: fd_pair(errors, &its_errors);
    if (result < 0)
        return fail(err, result, "cannot reach box %s: %m", transfer->box->name);
    int connection =
        control_exec(transfer->box, &job, (int[]){ its_input, its_output, its_errors }, err);
    TRY(connection);
    control_limit_silence(*output);
    control_limit_silence(*errors);
    control_limit_silence(connection);
    return connection;
}
