#include "host/diff/text_check.h"

#include "host/git/git_formats.h"
#include "lib/base/text.h"

#include <sys/param.h>

#define BYTES_THAT_GIT_READS 8000

static void count_lines(void *context, const char *bytes, size_t len, uint64_t offset)
{
    struct text_stats *stats = context;
    const char *nul = stats->is_binary ? NULL : memchr(bytes, '\0', len);
    char text[LFS_POINTER_MAX] = { 0 };
    if (offset == 0) {
        memcpy(text, bytes, MIN(len, sizeof text - 1));
        stats->is_stored_form = memcmp(text, GIT_CRYPT_MARK, sizeof GIT_CRYPT_MARK) == 0 ||
                                (len < sizeof text && lfs_pointer_target(text).text[0]);
    }
    if (nul) {
        stats->is_binary = true;
        stats->is_binary_to_git = offset + (uint64_t)(nul - bytes) < BYTES_THAT_GIT_READS;
    }
    for (const char *at = bytes; (at = memchr(at, '\n', len - (size_t)(at - bytes))); at++)
        stats->lines++;
}

/* CONTEXT is the number of unreadable bytes that may still come. */
static void count_unreadable(void *context, const char *bytes, size_t len, uint64_t offset)
{
    int64_t *allowed = context;
    for (size_t at = 0, step; *allowed >= 0 && at < len; at += MAX(step, 1)) {
        uint32_t point = (unsigned char)bytes[at];
        step = point < 0x80 ? 1 : utf8_decode(bytes + at, len - at, &point);
        if (step == 0 || point == 0x7f || (point < ' ' && (point < '\t' || point > '\r')))
            --*allowed;
    }
}

int text_stats_of(const struct contents *contents, const struct version *version,
                  struct text_stats *stats)
{
    *stats = (struct text_stats){ .is_mostly_text = true };
    if (!S_ISREG(version->mode))
        return 0;
    TRY(contents_scan(contents, version, count_lines, stats));
    int64_t allowed = (int64_t)(version->size / 10);
    if (stats->is_binary)
        TRY(contents_scan(contents, version, count_unreadable, &allowed));
    stats->is_mostly_text = allowed >= 0;
    return 0;
}
