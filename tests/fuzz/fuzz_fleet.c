/* What a submitter reads from a node, and from Nomad, which lies between them. */
#include "scratch.h"

#include "confined/mirror/pack.h"
#include "confined/mirror/writer.h"
#include "host/audit/audit_chain.h"
#include "lib/base/fd.h"
#include "lib/base/folder.h"
#include "services/fleet/channel.h"
#include "services/fleet/node_record.h"
#include "services/fleet/nomad_frames.h"

#include <sys/mman.h>
#include <sys/stat.h>

/* A transport on which the input arrives, in pieces. */
struct playback {
    struct transport transport;
    struct reader input;
    size_t piece;
};

static int playback_send(struct transport *transport, const void *bytes, size_t len,
                         struct error *err)
{
    return 0;
}

static int playback_receive(struct transport *transport, struct buf *out, struct error *err)
{
    struct playback *playback = (struct playback *)transport;
    size_t len = MIN(playback->piece, playback->input.left);
    if (len == 0)
        return fail(err, -EPIPE, "the input has ended");
    return buf_add(out, reader_bytes(&playback->input, len), len) < 0 ? fail_memory(err) : 0;
}

static struct playback playback_of(const char *bytes, size_t len)
{
    return (struct playback){ { playback_send, playback_receive },
                              reader_of(bytes, len),
                              29 * piece_size(len) };
}

/* Our hello is new each time, so nothing that the fuzzer can make is sealed. */
static int channel_bytes(const char *bytes, size_t len, struct buf *result)
{
    static const struct channel_keys keys = { "made up", "made up too" };
    struct playback playback = playback_of(bytes, len);
    AUTO(channel_close) struct channel channel = { 0 };
    struct error err = { 0 };
    REQUIRE(sodium_init() >= 0);
    TRY(explained(channel_open(&channel, &playback.transport, &keys, len % 2, &err), &err));
    int code = explained(channel_receive(&channel, NULL, &err), &err);
    REQUIRE(code < 0 && code != -EREMOTE);
    return buf_add_text(result, channel.peer);
}

/* Each line of the input, as a peer that has the key would send it. */
static int seal_lines(const char *bytes, size_t len, struct buf *out)
{
    struct direction direction = { 0 };
    for (size_t at = 0, size; at < len; at += size + 1) {
        const char *end = memchr(bytes + at, '\n', len - at);
        size = end ? (size_t)(end - bytes) - at : len - at;
        buf_put_u32(out, (uint32_t)(size + crypto_secretbox_MACBYTES));
        uint8_t *room = (uint8_t *)buf_reserve(out, size + crypto_secretbox_MACBYTES);
        EXPECT(room);
        crypto_secretbox_easy(room, (const uint8_t *)bytes + at, size, direction.nonce,
                              direction.key);
        buf_commit(out, size + crypto_secretbox_MACBYTES);
        sodium_increment(direction.nonce, sizeof direction.nonce);
    }
    return 0;
}

/* A message, and then a file. */
static int channel_messages(const char *bytes, size_t len, struct buf *result)
{
    static const char *const names[] = { "file", NULL };
    const size_t most = 64;
    int folder = scratch_state()->fd;
    AUTO_BUF struct buf sealed = { 0 };
    TRY(seal_lines(bytes, len, &sealed));
    struct playback playback = playback_of(sealed.data, sealed.len);
    AUTO(channel_close) struct channel channel = { &playback.transport };
    AUTO_JSON *message = NULL;
    struct error err = { 0 };
    TRY(explained(channel_receive(&channel, &message, &err), &err));
    REQUIRE(json_is_object(message));
    unlinkat(folder, names[0], 0);
    int code = explained(channel_receive_files(&channel, folder, names, most, &err), &err);
    EXPECT(file_read(folder, names[0], result) == 0);
    REQUIRE(result->len <= most);
    return code < 0 ? code : json_append_to(result, message);
}

#define ROOT "outside/root"

static int open_root(uint64_t number)
{
    return number == 0 ? open_beneath(scratch_state()->fd, ROOT, O_RDONLY | O_DIRECTORY) : -EBADMSG;
}

/* Into an empty root, beside which nothing may appear. */
static int unpack(int file)
{
    int scratch = scratch_state()->fd;
    TRY(tree_remove(scratch, "outside"));
    AUTO_CLOSE int root = make_folders_beneath(scratch, ROOT, 0700);
    TRY(root);
    REQUIRE(lseek(file, 0, SEEK_SET) == 0);
    int code = writer_apply_round(file, open_root);
    AUTO_CLOSE int outside = open_beneath(scratch, "outside", O_RDONLY | O_DIRECTORY);
    AUTO_STRLIST struct strlist names = { 0 };
    EXPECT(folder_list(outside, &names) == 0);
    REQUIRE(names.count == 1);
    return code;
}

/* Whatever tree a stream makes, we must be able to send it on. With no slash in the input, a link
 * can lead out by "..", but to nothing else on this machine. */
static int tree(const char *bytes, size_t len, struct buf *result)
{
    AUTO_CLOSE int given = memfd_create("given", MFD_CLOEXEC);
    AUTO_CLOSE int packed = memfd_create("packed", MFD_CLOEXEC);
    TRY(memchr(bytes, '/', len) ? -EINVAL : fd_write_all(given, bytes, len));
    TRY(unpack(given));
    struct error err = { 0 };
    AUTO_CLOSE int root = open_root(0);
    /* An ordinary user cannot read a file whose mode forbids it. */
    TRY(explained(pack_folder(root, -1, packed, &err), &err));
    EXPECT(unpack(packed) == 0);
    return buf_put_u64(result, (uint64_t)lseek(packed, 0, SEEK_END));
}

static int take_frames(const char *bytes, size_t len, size_t piece, struct buf *out)
{
    AUTO(frames_free) struct frames frames = FRAMES_INIT;
    for (size_t at = 0; at < len; at += piece) {
        int taken = buf_add(&frames.arrived, bytes + at, MIN(piece, len - at)) < 0 ? -ENOMEM : 1;
        while (taken > 0)
            taken = frames_take(&frames, out);
        TRY(taken);
    }
    return 0;
}

static int nomad_frames(const char *bytes, size_t len, struct buf *result)
{
    AUTO_BUF struct buf in_pieces = { 0 };
    int code = take_frames(bytes, len, len, result);
    EXPECT(take_frames(bytes, len, piece_size(len), &in_pieces) == code &&
           same_bufs(result, &in_pieces));
    return code;
}

int __wrap_audit_record(struct audit *result, const char *event, enum audit_source source,
                        json_t *fields, struct error *err);

/* A node's claim must never be recorded as something that this host saw. */
int __wrap_audit_record(struct audit *result, const char *event, enum audit_source source,
                        json_t *fields, struct error *err)
{
    AUTO_JSON *taken = fields;
    const char *key;
    const json_t *value;
    REQUIRE(source == SOURCE_BOX && !text_equal(event, "apply") && !text_equal(event, "collected"));
    json_object_foreach(taken, key, value)
        REQUIRE(!audit_key_is_reserved(key));
    return json_append_to((struct buf *)result, taken) < 0 ? fail_memory(err) : 0;
}

static int node_record(const char *bytes, size_t len, struct buf *result)
{
    struct error err = { 0 };
    AUTO(token_usage_free) struct token_usage usage = { 0 };
    return explained(node_record_take((struct audit *)result, bytes, len, &usage, &err), &err);
}

#define KEY "0123456789abcdef0123456789abcdef"
#define U32(last_byte) "\0\0\0" last_byte
#define RECORD(size, kind, name, number, data) U32(size) kind name "\1\355\0\0\0\0" U32(number) data
#define NAME(letter) U32("\2") letter "\0"
#define NO_NAME U32("\1") "\0"
#define PLAIN(kind, number) RECORD("\24", kind, NO_NAME, number, U32("\0"))
#define NAMED(kind, letter) RECORD("\25", kind, NAME(letter), "\0", U32("\0"))
#define DATA RECORD("\26", "\4", NO_NAME, "\1", U32("\2") "hi")
#define LINK_OUT(letter) RECORD("\30", "\6", NAME(letter), "\0", U32("\3") "..\0")
#define FILE_NAMED(name) PLAIN("\3", "\5") DATA NAMED("\5", name)

const struct fuzz_target fuzz_targets[] = {
    { "fleet-channel", channel_bytes, { SEED("cordon-fleet 1\n" KEY KEY "\0\0\0\40" KEY) } },
    { "fleet-messages",
      channel_messages,
      { SEED("{\"op\":\"fetch\"}\none\ntwo\n\n"), SEED("{\"error\":\"no\"}"),
        SEED("{\"error\":\"\"}") } },
    { "fleet-tree",
      tree,
      {
          SEED(PLAIN("\0", "\0") NAMED("\1", "d") FILE_NAMED("f") PLAIN("\2", "\0") LINK_OUT("l")
                   NAMED("\7", "x") PLAIN("\10", "\0")),
          SEED(PLAIN("\0", "\0") LINK_OUT("l") NAMED("\1", "l") FILE_NAMED("f") PLAIN("\10", "\0")),
      } },
    { "fleet-record",
      node_record,
      { SEED("{\"seq\":1,\"time\":\"t\",\"event\":\"start\",\"source\":\"host\",\"mac\":\"m\","
             "\"tier\":\"a\"}") } },
    { "nomad-exec",
      nomad_frames,
      {
          SEED("\1\12{\"stdout\":"
               "\211\0"
               "\200\176\0\20{\"data\":\"aGk=\"}}"
               "\201\32{\"stderr\":{\"data\":\"aGk=\"}}"),
          SEED("\201\177\0\0\0\0\0\0\0\17{\"exited\":true}"),
          SEED("\210\4\3\350no"),
      } },
    { 0 },
};
