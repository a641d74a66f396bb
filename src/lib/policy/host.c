#include "lib/policy/host.h"

#include "lib/base/text.h"
#include "lib/base/units.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>

#define LABEL_MAX 63
#define LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-_"

static int read_ipv6(const char *text, struct authority *authority, struct error *err)
{
    struct in6_addr address;
    if (inet_pton(AF_INET6, text, &address) != 1)
        return fail(err, -EINVAL, "the host is not a plain IPv6 address");
    /* This would be a second spelling of an IPv4 address, which rules would not match. */
    if (IN6_IS_ADDR_V4MAPPED(&address) || IN6_IS_ADDR_V4COMPAT(&address))
        return fail(err, -EINVAL, "the host is an IPv4 address in IPv6 form; write it as IPv4");
    inet_ntop(AF_INET6, &address, authority->host, sizeof authority->host);
    authority->is_address = true;
    return 0;
}

/* Resolvers and URL parsers treat a name as an address if its last label is numeric. */
static bool is_numeric(const char *label)
{
    const char *hex = text_after(label, "0x");
    return hex ? !hex[strspn(hex, "0123456789abcdef")] : !label[strspn(label, "0123456789")];
}

static int read_name(char *name, struct authority *authority, struct error *err)
{
    size_t len = strlen(name);
    if (len > 0 && name[len - 1] == '.')
        name[len - 1] = '\0';
    const char *label = name;
    for (;; label += len + 1) {
        len = strspn(label, LABEL_CHARACTERS);
        if (label[len] && label[len] != '.')
            return fail(err, -EINVAL,
                        "a host holds only ASCII letters, digits, '-', '_' and '.' (write an "
                        "international name in its xn-- form)");
        if (len == 0 || len > LABEL_MAX)
            return fail(err, -EINVAL, "each part of a host has 1 to %d characters", LABEL_MAX);
        if (!label[len])
            break;
    }
    struct in_addr address;
    authority->is_address = is_numeric(label);
    if (authority->is_address && inet_pton(AF_INET, name, &address) != 1)
        return fail(err, -EINVAL, "a numeric host must be four plain numbers, as in 192.0.2.1");
    if (text_copy(authority->host, sizeof authority->host, name) < 0)
        return fail(err, -EINVAL, "the host is longer than %d characters", HOST_MAX);
    return 0;
}

static int read_port(const char *text, struct authority *authority, struct error *err)
{
    if (text[0] && (text[0] != ':' || parse_port(text + 1, &authority->port) < 0))
        return fail(err, -EINVAL, "a port is a number from 1 to 65535, as in example.com:8443");
    return 0;
}

int authority_parse(const char *text, size_t len, struct authority *authority, struct error *err)
{
    *authority = (struct authority){ 0 };
    char copy[HOST_MAX + sizeof ".:65535"] = { 0 };
    if (len == 0 || len >= sizeof copy || memchr(text, '\0', len))
        return fail(err, -EINVAL, "a host has 1 to %d characters", HOST_MAX);
    if (memchr(text, '@', len))
        return fail(err, -EINVAL, "a host may not have a user name before it");
    for (size_t i = 0; i < len; i++)
        copy[i] = (char)tolower((unsigned char)text[i]);

    char *bracket = copy[0] == '[' ? strchr(copy, ']') : NULL;
    char *end = bracket ? bracket : strchrnul(copy, ':');
    TRY(read_port(bracket ? end + 1 : end, authority, err));
    *end = '\0';
    return bracket ? read_ipv6(copy + 1, authority, err) : read_name(copy, authority, err);
}

int host_parse(const char *text, struct authority *authority, struct error *err)
{
    if (text[0] != '[' && strchr(text, ':') != strrchr(text, ':')) {
        *authority = (struct authority){ 0 };
        return read_ipv6(text, authority, err);
    }
    TRY(authority_parse(text, strlen(text), authority, err));
    return authority->port ? fail(err, -EINVAL, "a port does not belong here") : 0;
}

bool host_matches(const char *pattern, const char *host)
{
    return pattern[0] == '*' ? text_ends_with(host, pattern + 1) : text_equal(pattern, host);
}

struct authority_text authority_format(const char *host, uint16_t port)
{
    struct authority_text out;
    char suffix[sizeof ":65535"] = "";
    if (port)
        snprintf(suffix, sizeof suffix, ":%u", port);
    snprintf(out.text, sizeof out.text, strchr(host, ':') ? "[%s]%s" : "%s%s", host, suffix);
    return out;
}

int proxy_authority(const char *url, struct authority *authority, struct error *err)
{
    const uint16_t http_port = 80;
    const char *at = strrchr(url, '@'), *host = at ? at + 1 : url + strlen("http://");
    TRY(authority_parse(host, strlen(host), authority, err));
    if (authority->port == 0)
        authority->port = http_port;
    return 0;
}
