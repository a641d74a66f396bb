#include "services/fleet/channel.h"

#include "host/vault/master_key.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define GREETING "cordon-fleet 1\n"
#define PIECE (64 * KIB)
#define SEALED_MAX (4 * MIB)

struct hello {
    char greeting[sizeof GREETING - 1];
    uint8_t key[crypto_kx_PUBLICKEYBYTES];
    uint8_t nonce[32];
};

void transport_close(struct transport **transport)
{
    struct transport *open = take_ptr(transport);
    if (open && open->close)
        open->close(open);
}

int channel_keys_derive(const struct state *state, const char *batch, struct channel_keys *keys,
                        struct error *err)
{
    uint8_t seed[KEY_BYTES];
    TRY(master_key_derive(state, "fleet", batch, seed, err));
    crypto_kx_seed_keypair(keys->public, keys->secret, seed);
    sodium_memzero(seed, sizeof seed);
    sodium_bin2hex(keys->hex, sizeof keys->hex, keys->public, sizeof keys->public);
    return 0;
}

void channel_close(struct channel *channel)
{
    transport_close(&channel->transport);
    buf_free(&channel->arrived);
    sodium_memzero(channel, sizeof *channel);
}

static int await_bytes(struct channel *channel, size_t len, struct error *err)
{
    while (channel->arrived.len < len)
        TRY(channel->transport->receive(channel->transport, &channel->arrived, err));
    return 0;
}

/* Both hellos are hashed into the key, so no message of an earlier channel can be replayed. */
static void bind_to_hellos(struct direction *direction, const struct hello both[2])
{
    crypto_generichash(direction->key, sizeof direction->key, (const uint8_t *)both,
                       2 * sizeof *both, direction->key, sizeof direction->key);
}

int channel_open(struct channel *channel, struct transport *transport,
                 const struct channel_keys *own, bool is_node, struct error *err)
{
    *channel = (struct channel){ .transport = transport };
    struct hello both[2], *ours = &both[is_node], *theirs = &both[!is_node];
    memcpy(ours->greeting, GREETING, sizeof ours->greeting);
    memcpy(ours->key, own->public, sizeof ours->key);
    randombytes_buf(ours->nonce, sizeof ours->nonce);
    TRY(transport->send(transport, ours, sizeof *ours, err));
    TRY(await_bytes(channel, sizeof *theirs, err));
    memcpy(theirs, channel->arrived.data, sizeof *theirs);
    buf_consume(&channel->arrived, sizeof *theirs);
    if (memcmp(theirs->greeting, ours->greeting, sizeof ours->greeting) != 0 ||
        (is_node ? crypto_kx_server_session_keys : crypto_kx_client_session_keys)(
            channel->in.key, channel->out.key, own->public, own->secret, theirs->key) < 0)
        return fail(err, -EPROTO, "it speaks another protocol; install one Cordon on both sides");
    bind_to_hellos(&channel->in, both);
    bind_to_hellos(&channel->out, both);
    sodium_bin2hex(channel->peer, sizeof channel->peer, theirs->key, sizeof theirs->key);
    return 0;
}

static int send_sealed(struct channel *channel, const void *bytes, size_t len, struct error *err)
{
    AUTO_BUF struct buf sealed = { .limit = SEALED_MAX };
    size_t size = len + crypto_secretbox_MACBYTES;
    buf_put_u32(&sealed, (uint32_t)size);
    char *room = buf_reserve(&sealed, size);
    if (!room)
        return fail(err, -EMSGSIZE, "a message is too large");
    crypto_secretbox_easy((uint8_t *)room, bytes, len, channel->out.nonce, channel->out.key);
    sodium_increment(channel->out.nonce, sizeof channel->out.nonce);
    buf_commit(&sealed, size);
    return channel->transport->send(channel->transport, sealed.data, sealed.len, err);
}

static int receive_sealed(struct channel *channel, struct buf *plain, struct error *err)
{
    TRY(await_bytes(channel, sizeof(uint32_t), err));
    struct reader header = reader_of(channel->arrived.data, sizeof(uint32_t));
    size_t size = reader_u32(&header);
    if (size < crypto_secretbox_MACBYTES || size > SEALED_MAX)
        return fail(err, -EBADMSG, "a message was changed on its way");
    TRY(await_bytes(channel, sizeof(uint32_t) + size, err));
    buf_reset(plain);
    char *room = buf_reserve(plain, size);
    if (!room)
        return fail_memory(err);
    if (crypto_secretbox_open_easy((uint8_t *)room,
                                   (uint8_t *)channel->arrived.data + sizeof(uint32_t), size,
                                   channel->in.nonce, channel->in.key) < 0)
        return fail(err, -EBADMSG, "a message was changed on its way");
    sodium_increment(channel->in.nonce, sizeof channel->in.nonce);
    buf_commit(plain, size - crypto_secretbox_MACBYTES);
    buf_consume(&channel->arrived, sizeof(uint32_t) + size);
    return 0;
}

int channel_send(struct channel *channel, json_t *message, struct error *err)
{
    AUTO_JSON *owned = message;
    AUTO_FREE char *text = json_dumps(owned, JSON_COMPACT);
    return text ? send_sealed(channel, text, strlen(text), err) : fail_memory(err);
}

int channel_receive(struct channel *channel, json_t **message, struct error *err)
{
    AUTO_BUF struct buf text = { 0 };
    TRY(receive_sealed(channel, &text, err));
    AUTO_JSON *parsed = json_loadb(text.data, text.len, JSON_REJECT_DUPLICATES, NULL);
    if (!json_is_object(parsed))
        return fail(err, -EBADMSG, "a message cannot be read");
    const char *why = json_text_at(parsed, "error");
    if (why)
        return fail(err, -EREMOTE, "%s", why[0] ? why : "it failed, and did not say why");
    if (message)
        *message = take_ptr(&parsed);
    return 0;
}

int channel_call(struct channel *channel, json_t *request, json_t **reply, struct error *err)
{
    TRY(channel_send(channel, request, err));
    return channel_receive(channel, reply, err);
}

/* An empty piece ends a file. */
static int send_file(struct channel *channel, int dir, const char *name, struct error *err)
{
    AUTO_CLOSE int fd = open_beneath(dir, name, O_RDONLY);
    char piece[PIECE];
    for (ssize_t got = 1; got > 0;) {
        got = fd == -ENOENT ? 0 : TEMP_FAILURE_RETRY(read(fd, piece, sizeof piece));
        if (got < 0)
            return fail(err, fd < 0 ? fd : -errno, "cannot read %s: %m", name);
        TRY(send_sealed(channel, piece, (size_t)got, err));
    }
    return 0;
}

int channel_send_files(struct channel *channel, int dir, const char *const *names,
                       struct error *err)
{
    for (; *names; names++)
        TRY(send_file(channel, dir, *names, err));
    return 0;
}

static int receive_file(struct channel *channel, int fd, uint64_t most, struct error *err)
{
    AUTO_BUF struct buf piece = { 0 };
    for (uint64_t size = 0;;) {
        TRY(receive_sealed(channel, &piece, err));
        if (piece.len == 0)
            return 0;
        if ((size += piece.len) > most)
            return fail(err, -EFBIG, "a file is larger than %s", format_size(most).text);
        int result = fd < 0 ? fd : fd_write_all(fd, piece.data, piece.len);
        if (result < 0)
            return fail(err, result, "cannot write in the state folder: %m");
    }
}

int channel_receive_files(struct channel *channel, int dir, const char *const *names, uint64_t most,
                          struct error *err)
{
    for (; *names; names++) {
        AUTO_CLOSE int fd = create_beneath(dir, *names, O_WRONLY | O_EXCL, 0600);
        TRY(receive_file(channel, fd, most, err));
    }
    return 0;
}
