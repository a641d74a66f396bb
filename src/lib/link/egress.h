/* The messages between the gate, the broker and the monitor. */
#pragma once

#include "lib/base/strlist.h"
#include "lib/link/network.h"

/* The gate's and the broker's descriptors. Their one argument is the uid to take if root. */
enum egress_descriptor {
    EGRESS_FD_MONITOR = 3, /* a link, on which the monitor leads */
    EGRESS_FD_EXCHANGES,   /* the link between the two, on which the gate leads */
    EGRESS_FD_OWN,         /* the gate's network link, or the broker's socket for secrets */
    BROKER_FD_INSPECTOR,   /* if a rule has a protocol: a link, on which the broker leads */
};

/* A connection may open its next exchange before the last has been closed. */
#define EXCHANGES_MAX (2 * NETWORK_STREAMS_MAX)

/* On the links to the monitor. */
enum egress_type {
    EGRESS_FAILED = 1, /* from either, just before it exits: string why */
    GATE_READY,        /* from the gate: blob ca */
    BROKER_SETTINGS,   /* to the broker, large: JSON {policy, placeholders, ca, revoked} */
    /* To the broker: string name, u32 length. The value is the next packet on the socket for
     * secrets, by which it goes from locked memory to locked memory. */
    BROKER_SECRET,
    /* From the broker: a stream with a report as its fields. The monitor ends it cleanly once it
     * has done as asked, with a reason as its content if the traffic is refused. The broker cuts
     * it when the client has gone. */
    BROKER_REPORT,
    /* From the broker: a stream for one model request, with string model, the token_count that it
     * may use at most, and a first update. The monitor sends one byte, a charge_answer. The content
     * is further updates, and the last of them stands when the stream ends. */
    BROKER_CHARGE,
};

/* An update is u8 is_counted: whether the figures are the provider's own; and a token_count. */
#define CHARGE_UPDATE_SIZE 33
#define CHARGED_MODELS_MAX 256
/* What a request may use beyond what its body shows: a large context window. */
#define HIDDEN_INPUT_TOKENS 1000000

enum charge_answer {
    CHARGE_ADMITTED,
    CHARGE_PAST_TOKENS,
    CHARGE_PAST_COST,
    CHARGE_FAILED,
};

/* The streams that the gate opens. The fields of each start with string host, u16 port, and u8
 * secure: whether it is HTTPS. */
enum exchange_type {
    /* Then the request, with its URL as a path. The content is its body without framing, which a
     * clean end completes if it was chunked. */
    EXCHANGE_REQUEST = 1,
    /* Then u8 needs_tunnel. If that is 0 and no rule makes a tunnel, the broker refuses nothing,
     * and answers ANSWER_INSPECT or ANSWER_UNLISTED. */
    EXCHANGE_TUNNEL,
    /* Then u8 fault, string detail. The gate refuses something; the host may be "". */
    EXCHANGE_FAULT,
};

enum fault {
    FAULT_MALFORMED,
    FAULT_TOO_LARGE,
    FAULT_BAD_HOST,
    FAULT_HOST_DIFFERS,
    FAULT_SNI_DIFFERS,
    FAULT_ONLY_HTTP2,
    FAULT_CERTIFICATE_REJECTED, /* the client broke off the handshake */
    FAULTS,
};

#define FAULT_DETAIL_MAX 1023
#define ONLY_HTTP2_ADVICE                                                                      \
    "this client speaks only HTTP/2, which Cordon does not read; to let it pass unread, give " \
    "the host a rule with `tunnel: true`"

/* The first byte that the broker sends on an exchange. */
enum answer {
    ANSWER_NONE,
    ANSWER_CONTINUE,   /* the client may send its body; another answer follows */
    ANSWER_REPLY,      /* a reply follows, as the client is to get it */
    ANSWER_LAST_REPLY, /* the same, and the client's connection ends with it */
    ANSWER_OPEN,       /* from here on bytes pass both ways */
    ANSWER_INSPECT,    /* no tunnel: the gate is to read the client's HTTP */
    ANSWER_UNLISTED,   /* the same, and no rule names it, so do not wait long for HTTP */
    ANSWERS,
};

enum report_step {
    REPORT_AUTHORIZE = 1, /* ask approvals_decide for a decision */
    REPORT_ALLOWED = 2,   /* then give the broker its secret, and record that it is being sent */
    REPORT_REFUSED = 4,   /* record that the broker refused it */
    REPORT_FAILED = 8,    /* record that it failed on the way */
    REPORT_LOOKUP = 16,   /* record that its name is about to be resolved */
};

/* What the broker tells the monitor of a request or tunnel. Strings are borrowed; "" for none. */
struct report {
    uint8_t steps;
    const char *scheme;
    const char *host;
    uint16_t port;
    const char *method;
    const char *path; /* without its query */
    const char *rule;
    const char *secret;
    const char *reason;
    bool reads_source;
    bool acts;
    uint16_t local_port; /* the port that would be dialled, if it is on this machine */
    struct strlist push_refs;
    const char *model;
    struct strlist tools;
    struct strlist held_tools; /* those of them that a person must approve */
    const char *preview;       /* the box's own bytes, for a person to see; never to be stored */
    size_t preview_len;
};

void report_free(struct report *report);
int buf_put_report(struct buf *buf, const struct report *report);
/* REPORT is to be freed whatever the result. */
int reader_report(struct reader *reader, struct report *report);
