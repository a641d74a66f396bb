#include "host/image/reference.h"

#include "lib/base/text.h"

#include <stdio.h>

#define LOWER "abcdefghijklmnopqrstuvwxyz0123456789"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

static bool has_only(const char *text, const char *characters)
{
    return text[0] && !text[strspn(text, characters)];
}

/* Ends TEXT at its last SIGN, and gives what followed; or NULL. */
static const char *cut_at(char *text, char sign)
{
    char *found = strrchr(text, sign);
    if (found)
        *found++ = '\0';
    return found;
}

/* The first part is a registry only if it cannot be a user's name on Docker Hub. */
static int read_registry(char **text, struct authority *registry, struct error *err)
{
    size_t len = strcspn(*text, "/");
    bool is_named =
        (*text)[len] && (strcspn(*text, ".:" UPPER) < len || text_after(*text, "localhost/"));
    if (is_named) {
        TRY(authority_parse(*text, len, registry, err));
        *text += len + 1;
    }
    if (!is_named || text_equal(registry->host, "index." DOCKER_HUB))
        *registry = (struct authority){ DOCKER_HUB };
    return 0;
}

static int read_version(char *text, struct image_reference *reference, struct error *err)
{
    const char *digest = cut_at(text, '@');
    const char *tag = cut_at(text, ':') ?: "latest";
    if (!has_only(tag, LOWER UPPER "_.-") || strchr(".-", tag[0]) ||
        text_copy(reference->tag, sizeof reference->tag, tag) < 0)
        return fail(err, -EINVAL, "a tag has 1 to 128 letters, digits, '_', '.' and '-'");
    if (!digest)
        return 0;
    const char *hex = text_after(digest, "sha256:");
    if (!hex || strlen(hex) != 64 || !has_only(hex, "0123456789abcdef"))
        return fail(err, -EINVAL, "a digest is sha256: and 64 hexadecimal digits, in lower case");
    reference->tag[0] = '\0';
    return text_copy(reference->digest, sizeof reference->digest, digest);
}

/* Each part between slashes starts and ends with a letter or a digit. */
static bool is_repository(const char *text)
{
    for (size_t len;; text += len + 1) {
        len = strspn(text, LOWER "._-");
        if (len == 0 || !strchr(LOWER, text[0]) || !strchr(LOWER, text[len - 1]))
            return false;
        if (text[len] != '/')
            return !text[len];
    }
}

int image_reference_parse(const char *text, struct image_reference *reference, struct error *err)
{
    *reference = (struct image_reference){ 0 };
    if (strstr(text, "://"))
        return fail(err, -EINVAL, "an image's name is no URL; write docker://REGISTRY/NAME:TAG");
    AUTO_FREE char *copy = strdup(text);
    char *rest = copy;
    TRY(copy ? read_registry(&rest, &reference->registry, err) : fail_memory(err));
    TRY(read_version(rest, reference, err));
    bool is_official = text_equal(reference->registry.host, DOCKER_HUB) && !strchr(rest, '/');
    int len = snprintf(reference->repository, sizeof reference->repository, "%s%s",
                       is_official ? "library/" : "", rest);
    if (!is_repository(rest) || len >= (int)sizeof reference->repository)
        return fail(err, -EINVAL,
                    "an image's name has up to 255 lower-case letters and digits, joined by '/', "
                    "'.', '_' or '-', as in docker://debian:13");
    return 0;
}

struct image_name image_reference_format(const struct image_reference *reference)
{
    struct image_name name;
    const struct authority *registry = &reference->registry;
    bool has_digest = reference->digest[0];
    snprintf(name.text, sizeof name.text, "%s/%s%c%s",
             authority_format(registry->host, registry->port).text, reference->repository,
             has_digest ? '@' : ':', has_digest ? reference->digest : reference->tag);
    return name;
}
