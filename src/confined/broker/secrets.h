/* The values of the secrets that the monitor has sent, in locked memory. */
#pragma once

#include "lib/base/error.h"
#include "lib/http/scrub.h"

struct secret;

/* Reads the next packet, of LEN bytes, from FD as the value of NAME from now on. */
int secrets_receive(const char *name, const char *placeholder, int fd, size_t len);

/* An exchange's references to a secret's values, so that a rotation cannot free them. */
struct secret_hold {
    struct secret *current;
    struct secret *previous; /* a server may still echo it; or NULL */
};

/* Also has SCRUBBER look for both values, plain, escaped and in Base64. -ENOENT if NAME has not
 * been received. */
int secret_hold(const char *name, struct secret_hold *hold, struct scrubber *scrubber);
void secret_release(struct secret_hold *hold);
const char *secret_text(const struct secret_hold *hold);

/* The Base64 of three texts joined, in locked memory: for sodium_free. */
char *base64_locked(const char *first, const char *second, const char *third);
