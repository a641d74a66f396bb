#include "box/trust/sha1.h"

#define SHA1_BLOCK 64

static uint32_t rotate(uint32_t word, unsigned bits)
{
    return word << bits | word >> (32 - bits);
}

/* Byte AT of MESSAGE, once that is padded to PADDED bytes. */
static uint8_t padded_byte(struct bytes message, size_t padded, size_t at)
{
    if (at <= message.len)
        return at < message.len ? message.data[at] : 0x80;
    size_t after = padded - 1 - at;
    return after < 8 ? (uint8_t)((uint64_t)message.len * 8 >> 8 * after) : 0;
}

static void sha1_add_block(uint32_t state[5], uint32_t words[80])
{
    static const uint32_t constants[] = { 0x5a827999, 0x6ed9eba1, 0x8f1bbcdc, 0xca62c1d6 };
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];
    for (size_t i = 0; i < 80; i++) {
        if (i >= 16)
            words[i] = rotate(words[i - 3] ^ words[i - 8] ^ words[i - 14] ^ words[i - 16], 1);
        const uint32_t mixed[] = { (b & c) | (~b & d), b ^ c ^ d, (b & c) | (b & d) | (c & d),
                                   b ^ c ^ d };
        uint32_t next = rotate(a, 5) + mixed[i / 20] + e + constants[i / 20] + words[i];
        e = d;
        d = c;
        c = rotate(b, 30);
        b = a;
        a = next;
    }
    const uint32_t sums[] = { a, b, c, d, e };
    for (size_t i = 0; i < 5; i++)
        state[i] += sums[i];
}

void sha1(struct bytes message, uint8_t digest[SHA1_SIZE])
{
    uint32_t state[] = { 0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0 };
    size_t padded = (message.len + 8) / SHA1_BLOCK * SHA1_BLOCK + SHA1_BLOCK;
    for (size_t at = 0; at < padded; at += SHA1_BLOCK) {
        uint32_t words[80] = { 0 };
        for (size_t i = 0; i < SHA1_BLOCK; i++)
            words[i / 4] = words[i / 4] << 8 | padded_byte(message, padded, at + i);
        sha1_add_block(state, words);
    }
    for (size_t i = 0; i < SHA1_SIZE; i++)
        digest[i] = (uint8_t)(state[i / 4] >> (24 - i % 4 * 8));
}
