#include "host/image/metadata.h"

#include "lib/base/child.h"
#include "lib/base/text.h"

#define PARSER "cordon-image"
#define PARSING_MS_MAX 30000
/* By default, Linux starts no program with a larger environment than this. */
#define RECORD_MAX (2 * MIB)

void image_metadata_free(struct image_metadata *metadata)
{
    strlist_free(&metadata->variables);
}

/* The digest becomes a file name, so it must be nothing but hex. */
static int read_digest(struct reader *record, struct image_metadata *metadata)
{
    const char *hex = text_after(reader_string(record, RECORD_MAX), "sha256:");
    if (!hex || strlen(hex) != IMAGE_ID_MAX || hex[strspn(hex, "0123456789abcdef")])
        return -EBADMSG;
    return text_copy(metadata->digest, sizeof metadata->digest, hex);
}

static int read_variables(struct reader *record, struct strlist *variables)
{
    for (uint32_t left = reader_u32(record); left > 0; left--) {
        const char *text = reader_string(record, RECORD_MAX);
        if (!strchr(text, '='))
            return -EBADMSG;
        TRY(variables->count < IMAGE_VARIABLES_MAX ? strlist_add(variables, text) : -EMSGSIZE);
    }
    return 0;
}

int image_metadata_parse(struct reader record, enum image_document kind,
                         struct image_metadata *metadata)
{
    if (kind == IMAGE_CONFIG)
        snprintf(metadata->architecture, sizeof metadata->architecture, "%s",
                 reader_string(&record, RECORD_MAX));
    if (kind == IMAGE_INDEX || kind == IMAGE_MANIFEST)
        TRY(read_digest(&record, metadata));
    else
        TRY(read_variables(&record, &metadata->variables));
    return reader_finish(&record);
}

int image_metadata_read(int folder, const char *path, enum image_document kind,
                        struct image_metadata *metadata, struct error *err)
{
    static char *const names[] = { [IMAGE_INDEX] = "index",
                                   [IMAGE_MANIFEST] = "manifest",
                                   [IMAGE_CONFIG] = "config",
                                   [IMAGE_STORED] = "stored" };
    /* O_NONBLOCK: a compromised skopeo could have left a FIFO at PATH. */
    AUTO_CLOSE int document = open_beneath(folder, path, O_RDONLY | O_NONBLOCK);
    if (document < 0)
        return fail(err, -EBADMSG, "cannot read %s: %s", path, strerror(-document));
    const struct spawn how = { NULL, (char *const[]){ PARSER, names[kind], NULL }, .fds = &document,
                               .fd_count = 1, .own_session = true };
    AUTO_BUF struct buf record = { .limit = RECORD_MAX };
    int result = child_run(&how, &record, PARSING_MS_MAX, err);
    if (result < 0 && result != -EMSGSIZE)
        return result;
    if (result == 0)
        result = image_metadata_parse(reader_of(record.data, record.len), kind, metadata);
    if (result == -EMSGSIZE)
        return fail(err, result,
                    "the image sets more than %d variables, or more than %zu MiB of them",
                    IMAGE_VARIABLES_MAX, RECORD_MAX / MIB);
    if (result == -ENOMEM)
        return fail_memory(err);
    return result == 0 ? 0 : fail(err, -EBADMSG, PARSER " could not read the image's %s", path);
}
