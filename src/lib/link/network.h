/* What travels on the network link. Init opens a stream for each connection that a program in the
 * box makes, and the stream carries that connection's bytes. There are no messages. */
#pragma once

#define NETWORK_STREAMS_MAX 1024

enum network_stream {
    /* No fields. The client speaks to an HTTP proxy: CONNECT, or a request with a whole URL. */
    NETWORK_PROXIED = 1,
    /* string host, u16 port. The client dialled the address that the DNS stub gave for the host. */
    NETWORK_DIRECT,
    /* From the gate: string address, u16 port. Init dials that in the box, and sends one byte if a
     * server accepts. Then the stream carries the connection's bytes. */
    NETWORK_LOOPBACK,
};
