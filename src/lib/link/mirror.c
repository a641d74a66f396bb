#include "lib/link/mirror.h"

#include "lib/base/error.h"
#include "lib/base/text.h"

#include <limits.h>

#define PERMISSIONS 0777

int mirror_record_put(struct buf *out, const struct mirror_record *record)
{
    AUTO_BUF struct buf fields = { 0 };
    buf_put_u8(&fields, record->kind);
    buf_put_string(&fields, record->name);
    buf_put_u16(&fields, record->mode & PERMISSIONS);
    buf_put_u64(&fields, record->number);
    TRY(buf_put_blob(&fields, record->data ? record->data : "", record->len));
    return buf_put_blob(out, fields.data, fields.len);
}

static bool is_plain_name(const char *name)
{
    return name[0] && !strchr(name, '/') && !text_equal(name, ".") && !text_equal(name, "..");
}

int mirror_record_parse(const void *bytes, size_t len, struct mirror_record *record)
{
    const unsigned named =
        1U << MIRROR_ENTER | 1U << MIRROR_KEEP | 1U << MIRROR_LINK | 1U << MIRROR_REMOVE;
    struct reader reader = reader_of(bytes, len);
    record->kind = reader_u8(&reader);
    record->name = reader_string(&reader, NAME_MAX);
    record->mode = reader_u16(&reader);
    record->number = reader_u64(&reader);
    record->data = reader_blob(&reader, &record->len);
    TRY(reader_finish(&reader));
    if (record->kind >= MIRROR_KINDS || record->mode > PERMISSIONS ||
        record->number > INT64_MAX - MIRROR_DATA_MAX || record->len > MIRROR_DATA_MAX ||
        (named & 1U << record->kind && !is_plain_name(record->name)))
        return -EBADMSG;
    if (record->kind == MIRROR_LINK && strnlen(record->data, record->len) + 1 != record->len)
        return -EBADMSG;
    return 0;
}
