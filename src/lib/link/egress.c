#include "lib/link/egress.h"

#include "lib/base/error.h"

#define WORD_MAX 255
#define TEXT_MAX (32 * KIB)

void report_free(struct report *report)
{
    strlist_free(&report->push_refs);
    strlist_free(&report->tools);
    strlist_free(&report->held_tools);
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
    report->reads_source = reader_u8(reader);
    report->acts = reader_u8(reader);
    report->local_port = reader_u16(reader);
    TRY(reader_strlist(reader, &report->push_refs));
    report->model = reader_string(reader, TEXT_MAX);
    TRY(reader_strlist(reader, &report->tools));
    TRY(reader_strlist(reader, &report->held_tools));
    report->preview = reader_blob(reader, &report->preview_len);
    return reader_finish(reader);
}
