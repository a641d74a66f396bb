#include "host/state/file_key.h"

#include <sodium.h>
#include <string.h>

struct file_key file_key_of(const void *bytes, size_t len)
{
    struct file_key key;
    uint8_t hash[sizeof key.text / 2];
    crypto_generichash(hash, sizeof hash, bytes, len, NULL, 0);
    sodium_bin2hex(key.text, sizeof key.text, hash, sizeof hash);
    return key;
}

struct file_key workspace_key(const char *workspace)
{
    return file_key_of(workspace, strlen(workspace));
}
