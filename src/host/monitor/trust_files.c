/* The files with which a box trusts its gate. */
#include "host/handoff/pem.h"
#include "host/monitor/internal.h"

#include <string.h>

#define JKS_MAGIC 0xfeedfeed
#define JKS_VERSION 2
#define JKS_TRUSTED_CERTIFICATE 2

struct roots {
    struct buf pem;
    struct buf java_entries;
    uint32_t count;
};

static void roots_free(struct roots *roots)
{
    buf_free(&roots->pem);
    buf_free(&roots->java_entries);
}

static void put_java_text(struct buf *out, const char *text)
{
    buf_put_u16(out, (uint16_t)strlen(text));
    buf_add_text(out, text);
}

static void add_root(struct roots *roots, const uint8_t *der, size_t len)
{
    pem_put(&roots->pem, der, len);

    char alias[32];
    snprintf(alias, sizeof alias, "root-%u", roots->count++);
    buf_put_u32(&roots->java_entries, JKS_TRUSTED_CERTIFICATE);
    put_java_text(&roots->java_entries, alias);
    buf_put_u64(&roots->java_entries, 0);
    put_java_text(&roots->java_entries, "X.509");
    buf_put_blob(&roots->java_entries, der, len);
}

static void add_roots(struct roots *roots, const struct buf *blobs)
{
    for (struct reader each = reader_of(blobs->data, blobs->len); each.left > 0 && !each.failed;) {
        size_t len;
        const void *der = reader_blob(&each, &len);
        add_root(roots, der, len);
    }
}

static void put_file(struct buf *out, const char *path, const struct buf *content)
{
    buf_put_string(out, path);
    buf_put_blob(out, content->data, content->len);
    if (content->failed)
        out->failed = content->failed;
}

/* Init adds the digest at the end. */
static void put_java_store(struct buf *out, const struct roots *roots)
{
    AUTO_BUF struct buf store = { .failed = roots->java_entries.failed };
    buf_put_u32(&store, JKS_MAGIC);
    buf_put_u32(&store, JKS_VERSION);
    buf_put_u32(&store, roots->count);
    buf_add(&store, roots->java_entries.data, roots->java_entries.len);
    put_file(out, BOX_JAVA_STORE, &store);
}

int trust_files_put(const struct handoff *run, const void *ca, size_t ca_len, struct buf *out)
{
    AUTO(roots_free) struct roots roots = { 0 };
    add_root(&roots, ca, ca_len);
    add_roots(&roots, &run->own_roots);
    buf_put_u32(out, 3);
    put_file(out, BOX_CA_FILE, &roots.pem);
    add_roots(&roots, &run->system_roots);
    put_file(out, BOX_CA_BUNDLE, &roots.pem);
    put_java_store(out, &roots);
    return out->failed;
}
