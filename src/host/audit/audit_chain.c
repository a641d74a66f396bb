#include "host/audit/audit_chain.h"

#include "lib/base/text.h"
#include "lib/base/units.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sodium.h>
#include <sys/param.h>

#define MAC_OPENING ",\"mac\":\""
#define MAC_CLOSING "\"}\n"
#define SEAL_LENGTH (sizeof MAC_OPENING - 1 + AUDIT_MAC_LENGTH + sizeof MAC_CLOSING - 1)

#define HEAD_MAGIC "cordon-audit-head"
#define HEAD_MAX 256

struct mac {
    char text[AUDIT_MAC_LENGTH + 1];
};

struct head_text {
    char text[HEAD_MAX];
};

struct audit_name audit_log_name(const char *id)
{
    struct audit_name name;
    snprintf(name.text, sizeof name.text, "%.20s.jsonl", id);
    return name;
}

struct audit_name audit_head_name(const char *id)
{
    struct audit_name name;
    snprintf(name.text, sizeof name.text, "%.20s.head", id);
    return name;
}

bool audit_key_is_reserved(const char *key)
{
    static const char *const reserved[] = { "seq", "time", "event", "source", "mac" };
    for (size_t i = 0; i < COUNT(reserved); i++)
        if (text_equal(reserved[i], key))
            return true;
    return false;
}

int chain_begin(const struct state *state, const char *id, struct chain *chain, struct error *err)
{
    chain->end = (struct chain_end){ 0 };
    return master_key_derive(state, "audit", id, chain->key, err);
}

void chain_wipe(struct chain *chain)
{
    sodium_memzero(chain, sizeof *chain);
}

static struct mac mac_of(const struct chain *chain, const char *previous, const char *bytes,
                         size_t len)
{
    crypto_generichash_state hashing;
    uint8_t hash[AUDIT_MAC_LENGTH / 2];
    crypto_generichash_init(&hashing, chain->key, sizeof chain->key, sizeof hash);
    crypto_generichash_update(&hashing, (const uint8_t *)previous, strlen(previous));
    crypto_generichash_update(&hashing, (const uint8_t *)bytes, len);
    crypto_generichash_final(&hashing, hash, sizeof hash);
    struct mac mac;
    sodium_bin2hex(mac.text, sizeof mac.text, hash, sizeof hash);
    return mac;
}

static struct chain_end end_after(const struct chain *chain, const char *body, size_t len)
{
    struct chain_end next = { chain->end.seq + 1, chain->end.size + len + SEAL_LENGTH };
    memcpy(next.mac, mac_of(chain, chain->end.mac, body, len).text, sizeof next.mac);
    return next;
}

int chain_seal(const struct chain *chain, struct buf *line, struct chain_end *next)
{
    *next = end_after(chain, buf_text(line), line->len);
    return buf_printf(line, MAC_OPENING "%s" MAC_CLOSING, next->mac);
}

bool chain_advance(struct chain *chain, const char *line, size_t len)
{
    if (len <= SEAL_LENGTH)
        return false;
    struct chain_end next = end_after(chain, line, len - SEAL_LENGTH);
    char seal[SEAL_LENGTH + 1];
    snprintf(seal, sizeof seal, MAC_OPENING "%s" MAC_CLOSING, next.mac);
    if (sodium_memcmp(seal, line + len - SEAL_LENGTH, SEAL_LENGTH) != 0)
        return false;
    chain->end = next;
    return true;
}

bool chain_is_torn(const struct chain *chain, const char *line, size_t len)
{
    char opening[48];
    size_t known = (size_t)snprintf(opening, sizeof opening, "{\"seq\":%" PRIu64 ",\"time\":\"",
                                    chain->end.seq + 1);
    return len > 0 && line[len - 1] != '\n' && memcmp(line, opening, MIN(len, known)) == 0;
}

/* The text has a fixed length, so that it completely overwrites the previous head. */
static struct head_text head_text_of(const struct chain *chain, const struct chain_end *end)
{
    struct head_text head;
    int len =
        snprintf(head.text, sizeof head.text, HEAD_MAGIC " %d %020" PRIu64 " %020" PRIu64 " %-*s ",
                 AUDIT_FORMAT, end->seq, end->size, AUDIT_MAC_LENGTH, end->mac[0] ? end->mac : "-");
    struct mac mac = mac_of(chain, "", head.text, (size_t)len);
    snprintf(head.text + len, sizeof head.text - (size_t)len, "%s\n", mac.text);
    return head;
}

int chain_write_head(const struct chain *chain, int fd)
{
    /* One write within one page, which a kill cannot split. */
    struct head_text head = head_text_of(chain, &chain->end);
    ssize_t len = (ssize_t)strlen(head.text), written = pwrite(fd, head.text, (size_t)len, 0);
    return written == len ? 0 : written < 0 ? last_errno() : -ENOSPC;
}

int chain_read_head(const struct chain *chain, int fd, struct chain_end *head)
{
    struct head_text stored = { 0 };
    if (pread(fd, stored.text, sizeof stored.text - 1, 0) < 0)
        return last_errno();
    char format[11], seq[21], size[21];
    uint64_t number = 0;
    *head = (struct chain_end){ 0 };
    int fields =
        sscanf(stored.text, HEAD_MAGIC " %10s %20s %20s %64s", format, seq, size, head->mac);
    if (fields >= 1 && parse_number(format, UINT32_MAX, &number) == 0 && number > AUDIT_FORMAT)
        return -ENOTSUP;
    if (fields != 4 || parse_number(seq, INT64_MAX, &head->seq) < 0 ||
        parse_number(size, INT64_MAX, &head->size) < 0)
        return -EBADMSG;
    if (head->seq == 0)
        memset(head->mac, 0, sizeof head->mac);
    struct head_text expected = head_text_of(chain, head);
    return sodium_memcmp(expected.text, stored.text, strlen(expected.text) + 1) ? -EBADMSG : 0;
}

FILE *chain_lines(int fd, uint64_t offset)
{
    AUTO_CLOSE int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    FILE *lines = copy < 0 || lseek(copy, (off_t)offset, SEEK_SET) < 0 ? NULL : fdopen(copy, "r");
    if (lines)
        take_fd(&copy);
    return lines;
}

void chain_lines_close(FILE **lines)
{
    if (*lines)
        fclose(take_ptr(lines));
}
