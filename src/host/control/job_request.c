/* The description of a command, as a client, the launch and the monitor pass it on. */
#include "host/control/job.h"

#include <limits.h>

void job_request_free(struct job_request *request)
{
    strlist_free(&request->argv);
    strlist_free(&request->env);
}

int buf_put_job_request(struct buf *out, const struct job_request *request)
{
    buf_put_u8(out, (uint8_t)request->terminal);
    buf_put_u16(out, request->size.ws_row);
    buf_put_u16(out, request->size.ws_col);
    buf_put_string(out, request->folder);
    buf_put_strlist(out, &request->argv);
    return buf_put_strlist(out, &request->env);
}

int reader_job_request(struct reader *reader, struct job_request *request)
{
    request->terminal = reader_u8(reader);
    request->size.ws_row = reader_u16(reader);
    request->size.ws_col = reader_u16(reader);
    request->folder = reader_string(reader, PATH_MAX);
    reader_strlist(reader, &request->argv);
    reader_strlist(reader, &request->env);
    return request->argv.count > 0 ? reader_finish(reader) : -EBADMSG;
}
