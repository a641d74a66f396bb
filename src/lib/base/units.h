/* Numbers as people write them. Each parser gives 0, or -EINVAL. */
#pragma once

#include <stdint.h>

#define NANOSECONDS_PER_SECOND 1000000000LL

/* Decimal digits only, up to MAX. */
int parse_number(const char *text, uint64_t max, uint64_t *value);
/* 1 to 65535. */
int parse_port(const char *text, uint16_t *port);
/* "512", "100M", "1.5GiB": powers of 1024. */
int parse_size(const char *text, uint64_t *bytes);
/* "90" (seconds), "500ms", "30m", "1h30m", "2d". */
int parse_duration(const char *text, uint64_t *milliseconds);
/* "2000000", "2_000_000", "500k", "1.5M": powers of 1000. */
int parse_tokens(const char *text, uint64_t *tokens);
/* "5", "0.25", "$5", "1e-3": in millionths of a dollar, up to a billion dollars. */
int parse_dollars(const char *text, uint64_t *millionths);

struct unit_text {
    char text[32];
};

/* The parsers accept what these print. A size that is no whole number of its unit is rounded. */
struct unit_text format_size(uint64_t bytes);
struct unit_text format_duration(uint64_t milliseconds);
/* With no sign, and two to six decimals: "5.00", "0.0125". */
struct unit_text format_dollars(uint64_t millionths);

uint64_t monotonic_milliseconds(void);
/* This machine's memory, in bytes. */
uint64_t physical_memory(void);
