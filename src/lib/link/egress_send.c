/* The broker's half of a report. egress.c reads it, in the same order. */
#include "lib/link/egress.h"

int buf_put_report(struct buf *buf, const struct report *report)
{
    buf_put_u8(buf, report->steps);
    buf_put_string(buf, report->scheme);
    buf_put_string(buf, report->host);
    buf_put_u16(buf, report->port);
    buf_put_string(buf, report->method);
    buf_put_string(buf, report->path);
    buf_put_string(buf, report->rule);
    buf_put_string(buf, report->secret);
    buf_put_string(buf, report->reason);
    buf_put_u8(buf, report->reads_source);
    buf_put_u8(buf, report->acts);
    buf_put_u16(buf, report->local_port);
    buf_put_strlist(buf, &report->push_refs);
    buf_put_string(buf, report->model);
    buf_put_strlist(buf, &report->tools);
    buf_put_strlist(buf, &report->held_tools);
    return buf_put_blob(buf, report->preview, report->preview_len);
}
