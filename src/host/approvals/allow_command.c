#include "host/approvals/allow_command.h"

#include "lib/policy/decide.h"

#include <stdio.h>
#include <string.h>

/* A name that parses has nothing that a shell reads, but a first '-' would make it an option. The
 * brackets of an IPv6 address are a pattern unless they are quoted. */
struct allow_command allow_command(const char *box, const char *place)
{
    struct allow_command command = { "" };
    struct authority parsed;
    if (!place || place[0] == '-' || authority_parse(place, strlen(place), &parsed, NULL) < 0)
        return command;
    const char *quote = place[0] == '[' ? "'" : "";
    snprintf(command.text, sizeof command.text, "cordon allow %s %s%s%s", box, quote,
             authority_format(parsed.host, parsed.port == HTTPS_PORT ? 0 : parsed.port).text,
             quote);
    return command;
}

bool place_is_open(const struct policy *policy, const char *place)
{
    struct authority parsed;
    if (authority_parse(place, strlen(place), &parsed, NULL) < 0)
        return false;
    for (size_t i = 0; i < policy->network.rule_count; i++)
        if (rule_opens_place(&policy->network.rules[i], parsed.host, parsed.port))
            return true;
    return false;
}
