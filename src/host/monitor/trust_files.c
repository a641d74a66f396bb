/* The files with which a box trusts its gate. Only a tunnel shows the box a server's real
 * certificate, so only then does it get the system's roots, which take a client 40 ms to load. */
#include "host/monitor/internal.h"
#include "host/monitor/pem.h"
#include "lib/base/file.h"

#include <string.h>

#define JKS_MAGIC 0xfeedfeed
#define JKS_VERSION 2
#define JKS_TRUSTED_CERTIFICATE 2
#define JKS_DIGEST_SIZE 20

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

static void add_root(void *owner, const uint8_t *der, size_t len)
{
    struct roots *roots = owner;
    pem_put(&roots->pem, der, len);

    char alias[32];
    snprintf(alias, sizeof alias, "root-%u", roots->count++);
    buf_put_u32(&roots->java_entries, JKS_TRUSTED_CERTIFICATE);
    put_java_text(&roots->java_entries, alias);
    buf_put_u64(&roots->java_entries, 0);
    put_java_text(&roots->java_entries, "X.509");
    buf_put_blob(&roots->java_entries, der, len);
}

static int add_roots_in(struct roots *roots, const char *path)
{
    int result = pem_read(path, add_root, roots, NULL);
    return result == -EBADMSG ? 0 : result;
}

static bool has_tunnel(const struct network_policy *network)
{
    for (size_t i = 0; i < network->rule_count; i++)
        if (network->rules[i].tunnel)
            return true;
    return false;
}

static void put_file(struct buf *out, const char *path, const struct buf *content)
{
    buf_put_string(out, path);
    buf_put_blob(out, content->data, content->len);
    if (content->failed)
        out->failed = content->failed;
}

/* Java checks the digest at the end only if it is given a password, and it is given none for a
 * trust store. */
static void put_java_store(struct buf *out, const struct roots *roots)
{
    static const uint8_t no_digest[JKS_DIGEST_SIZE];
    AUTO_BUF struct buf store = { .failed = roots->java_entries.failed };
    buf_put_u32(&store, JKS_MAGIC);
    buf_put_u32(&store, JKS_VERSION);
    buf_put_u32(&store, roots->count);
    buf_add(&store, roots->java_entries.data, roots->java_entries.len);
    buf_add(&store, no_digest, sizeof no_digest);
    put_file(out, BOX_JAVA_STORE, &store);
}

int trust_files_put(const struct policy *policy, const void *ca, size_t ca_len, struct buf *out)
{
    const struct network_policy *network = &policy->network;
    bool tunnels = has_tunnel(network);
    AUTO(roots_free) struct roots roots = { 0 };
    add_root(&roots, ca, ca_len);
    for (size_t i = 0; tunnels && i < network->ca.count; i++)
        TRY(add_roots_in(&roots, network->ca.items[i]));
    buf_put_u32(out, 3);
    put_file(out, BOX_CA_FILE, &roots.pem);
    const char *system_roots = tunnels ? file_of_system_roots() : NULL;
    if (system_roots)
        add_roots_in(&roots, system_roots);
    put_file(out, BOX_CA_BUNDLE, &roots.pem);
    put_java_store(out, &roots);
    return out->failed;
}
