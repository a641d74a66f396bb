/* Encrypted and authenticated messages and files between a submitter and a node, so that Nomad can
 * neither read nor change them. docs/internals/fleet-protocol.md gives the protocol. */
#pragma once

#include "host/state/state.h"
#include "lib/base/json.h"

#include <sodium.h>

/* The untrusted byte stream that a channel runs over. */
struct transport {
    int (*send)(struct transport *transport, const void *bytes, size_t len, struct error *err);
    /* Waits, and appends what has arrived. */
    int (*receive)(struct transport *transport, struct buf *out, struct error *err);
    void (*close)(struct transport *transport);
};

void transport_close(struct transport **transport);

struct channel_keys {
    uint8_t public[crypto_kx_PUBLICKEYBYTES];
    uint8_t secret[crypto_kx_SECRETKEYBYTES];
    char hex[2 * crypto_kx_PUBLICKEYBYTES + 1];
};

/* A submitter has a key pair for each BATCH. A node has only one, for which BATCH is "". */
int channel_keys_derive(const struct state *state, const char *batch, struct channel_keys *keys,
                        struct error *err);

struct direction {
    uint8_t key[crypto_secretbox_KEYBYTES];
    uint8_t nonce[crypto_secretbox_NONCEBYTES];
};

struct channel {
    struct transport *transport; /* NULL while it is closed */
    struct buf arrived;
    struct direction out, in;
    char peer[2 * crypto_kx_PUBLICKEYBYTES + 1];
};

/* Takes TRANSPORT. The caller must check the key in `peer` before sending anything. */
int channel_open(struct channel *channel, struct transport *transport,
                 const struct channel_keys *own, bool is_node, struct error *err);
void channel_close(struct channel *channel);

/* Takes MESSAGE, an object. */
int channel_send(struct channel *channel, json_t *message, struct error *err);
/* A message that has "error" is a failure, with the code -EREMOTE. */
int channel_receive(struct channel *channel, json_t **message, struct error *err);
/* Sends REQUEST, then receives REPLY, which may be NULL. */
int channel_call(struct channel *channel, json_t *request, json_t **reply, struct error *err);

/* NAMES lists files in DIR, and ends with NULL. A missing file arrives empty. */
int channel_send_files(struct channel *channel, int dir, const char *const *names,
                       struct error *err);
/* -EFBIG for a file of more than MOST bytes. */
int channel_receive_files(struct channel *channel, int dir, const char *const *names, uint64_t most,
                          struct error *err);
