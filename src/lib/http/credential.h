/* Credential headers, and where in them a placeholder may stand. */
#pragma once

#include "lib/base/buf.h"

/* "USER:PASSWORD", with the placeholder in it. */
#define BASIC_PAIR_MAX 256

/* OWN_HEADER is the header that the policy names for the secret, or NULL. */
bool is_credential_header(const char *name, const char *own_header);

enum credential_kind {
    CREDENTIAL_FOREIGN,
    CREDENTIAL_EMPTY,
    CREDENTIAL_PLAIN, /* the placeholder ends the value, alone or after a scheme */
    CREDENTIAL_BASIC, /* the placeholder is the password, or the user name with a dummy password */
};

struct credential {
    enum credential_kind kind;
    size_t scheme_len; /* with the spaces after it */
    /* For Basic: what stands around the placeholder once the value is decoded. */
    char before[BASIC_PAIR_MAX];
    char after[BASIC_PAIR_MAX];
};

struct credential credential_read(const char *value, const char *placeholder);
