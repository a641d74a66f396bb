/* The certificates of BOX_CA_FILE, with the parts by which NSS looks one up. */
#pragma once

#include "box/trust/sha1.h"

/* Each part is DER, with its tag and length. */
struct certificate {
    struct bytes whole, serial, issuer, subject;
    uint8_t sha1[SHA1_SIZE];
};

/* Decodes the string PEM in place. Gives the number of certificates, which is at most MOST. */
size_t certificates_decode(char *pem, struct certificate *certificates, size_t most);
