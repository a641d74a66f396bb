#include "lib/base/units.h"

#include "lib/base/cleanup.h"
#include "lib/base/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define DIGITS "0123456789"
/* Every quantity fits a signed JSON integer, with room to add to it. */
#define QUANTITY_MAX 4e18
/* In millionths, an amount up to this has 15 digits, which a JSON number holds exactly. */
#define DOLLARS_MAX 1e9
#define MILLIONTHS 1000000

struct unit {
    const char *name;
    uint64_t scale;
};

static const struct unit time_units[] = {
    { "d", 86400000 }, { "h", 3600000 }, { "m", 60000 }, { "s", 1000 }, { "ms", 1 },
};

static const struct unit size_units[] = {
    { "T", 1ULL << 40 },
    { "G", 1ULL << 30 },
    { "M", 1ULL << 20 },
    { "K", 1ULL << 10 },
};

int parse_number(const char *text, uint64_t max, uint64_t *value)
{
    if (!text[0] || text[strspn(text, DIGITS)])
        return -EINVAL;
    errno = 0;
    uint64_t parsed = strtoull(text, NULL, 10);
    if (errno || parsed > max)
        return -EINVAL;
    *value = parsed;
    return 0;
}

int parse_port(const char *text, uint16_t *port)
{
    uint64_t value;
    if (parse_number(text, UINT16_MAX, &value) < 0 || value == 0)
        return -EINVAL;
    *port = (uint16_t)value;
    return 0;
}

/* Reads "12" or "1.5", and the spaces after it. Not strtod, which also takes "1e9" and "nan". */
static int take_decimal(const char **text, long double *value)
{
    const char *at = *text;
    if (strspn(at, DIGITS) == 0)
        return -EINVAL;
    for (*value = 0; *at >= '0' && *at <= '9' && *value < QUANTITY_MAX; at++)
        *value = *value * 10 + (*at - '0');
    if (*at == '.' && strspn(at + 1, DIGITS) > 0) {
        long double place = 1;
        for (at++; *at >= '0' && *at <= '9'; at++)
            *value += (*at - '0') * (place /= 10);
    }
    *text = at + strspn(at, " ");
    return 0;
}

static int round_quantity(long double value, uint64_t *rounded)
{
    if (value > QUANTITY_MAX)
        return -EINVAL;
    *rounded = (uint64_t)(value * 2 + 1) / 2;
    return 0;
}

int parse_size(const char *text, uint64_t *bytes)
{
    long double value;
    TRY(take_decimal(&text, &value));
    for (size_t i = 0; i < COUNT(size_units); i++) {
        if (strncasecmp(text, size_units[i].name, 1) == 0) {
            value *= size_units[i].scale;
            text += text[1] == 'i' || text[1] == 'I' ? 2 : 1;
            break;
        }
    }
    return text[0] && strcasecmp(text, "B") != 0 ? -EINVAL : round_quantity(value, bytes);
}

static uint64_t take_time_unit(const char **text)
{
    size_t len = strcspn(*text, DIGITS " ");
    for (size_t i = 0; i < COUNT(time_units); i++) {
        if (strlen(time_units[i].name) == len && strncasecmp(*text, time_units[i].name, len) == 0) {
            *text += len + strspn(*text + len, " ");
            return time_units[i].scale;
        }
    }
    return 0;
}

int parse_duration(const char *text, uint64_t *milliseconds)
{
    long double total = 0;
    for (int part = 0; part == 0 || text[0]; part++) {
        long double value;
        TRY(take_decimal(&text, &value));
        uint64_t scale = part == 0 && !text[0] ? 1000 : take_time_unit(&text);
        if (scale == 0)
            return -EINVAL;
        total += value * scale;
    }
    return round_quantity(total, milliseconds);
}

int parse_tokens(const char *text, uint64_t *tokens)
{
    char plain[32] = "";
    for (size_t len = 0; *text; text++) {
        if (len + 1 == sizeof plain)
            return -EINVAL;
        if (*text != '_' || len == 0 || strspn(text + 1, DIGITS) == 0)
            plain[len++] = *text;
    }
    const char *unit = plain;
    long double value;
    TRY(take_decimal(&unit, &value));
    if (strcasecmp(unit, "k") == 0 || strcasecmp(unit, "M") == 0)
        return round_quantity(value * (strcasecmp(unit, "k") == 0 ? 1e3 : 1e6), tokens);
    return parse_number(plain, (uint64_t)QUANTITY_MAX, tokens);
}

/* JSON writes small amounts with an exponent, so this parser takes one. */
int parse_dollars(const char *text, uint64_t *millionths)
{
    text += text[0] == '$';
    if (strspn(text, DIGITS ".") == 0 || text[strspn(text, DIGITS ".eE+-")])
        return -EINVAL;
    char *end;
    double dollars = strtod(text, &end);
    if (*end || dollars > DOLLARS_MAX)
        return -EINVAL;
    return round_quantity((long double)dollars * MILLIONTHS, millionths);
}

struct unit_text format_size(uint64_t bytes)
{
    struct unit_text out;
    for (size_t i = 0; i < COUNT(size_units); i++) {
        uint64_t scale = size_units[i].scale;
        if (bytes >= scale) {
            snprintf(out.text, sizeof out.text, "%.*f%s", bytes % scale ? 1 : 0,
                     (double)bytes / (double)scale, size_units[i].name);
            return out;
        }
    }
    snprintf(out.text, sizeof out.text, "%" PRIu64 "B", bytes);
    return out;
}

struct unit_text format_duration(uint64_t milliseconds)
{
    const struct unit *unit = time_units;
    while (milliseconds % unit->scale != 0)
        unit++;
    struct unit_text out;
    snprintf(out.text, sizeof out.text, "%" PRIu64 "%s", milliseconds / unit->scale, unit->name);
    return out;
}

struct unit_text format_dollars(uint64_t millionths)
{
    struct unit_text out;
    int len = snprintf(out.text, sizeof out.text, "%" PRIu64 ".%06" PRIu64, millionths / MILLIONTHS,
                       millionths % MILLIONTHS);
    while (out.text[len - 1] == '0' && out.text[len - 3] != '.')
        out.text[--len] = '\0';
    return out;
}

uint64_t monotonic_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}
