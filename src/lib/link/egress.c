#include "lib/link/egress.h"

#include "lib/base/error.h"

#define WORD_MAX 255
#define TEXT_MAX (32 * KIB)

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
    buf_put_u8(buf, report->asks);
    buf_put_u8(buf, report->reads_source);
    buf_put_u8(buf, report->acts);
    buf_put_u16(buf, report->local_port);
    return buf_put_strlist(buf, &report->push_refs);
}

int reader_report(struct reader *reader, struct report *report)
{
    report->steps = reader_u8(reader);
    report->scheme = reader_string(reader, WORD_MAX);
    report->host = reader_string(reader, WORD_MAX);
    report->port = reader_u16(reader);
    report->method = reader_string(reader, WORD_MAX);
    report->path = reader_string(reader, TEXT_MAX);
    report->rule = reader_string(reader, TEXT_MAX);
    report->secret = reader_string(reader, WORD_MAX);
    report->reason = reader_string(reader, TEXT_MAX);
    report->asks = reader_u8(reader);
    report->reads_source = reader_u8(reader);
    report->acts = reader_u8(reader);
    report->local_port = reader_u16(reader);
    TRY(reader_strlist(reader, &report->push_refs));
    return reader_finish(reader);
}
