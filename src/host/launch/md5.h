/* MD5 (RFC 1321), only to compare files with the checksums that dpkg keeps. */
#pragma once

#include <stddef.h>

struct md5 {
    char hex[33];
};

struct md5 md5_of(const void *bytes, size_t len);
