/* The policy of the box that a peer belongs to, with a rule of each kind. It has no secret and no
 * notifier, for which a process would be started. */
#pragma once

#include "fuzz.h"
#include "lib/policy/policy.h"

static inline void peer_policy(struct policy *policy)
{
    static const char text[] =
        "{\"network\":{\"unlisted\":\"ask\",\"rules\":[{\"host\":\"api.test\",\"paths\":[\"/v1/"
        "**\"]},"
        "{\"host\":\"git.test\",\"action\":\"ask\"},{\"host\":\"no.test\",\"action\":\"deny\"},"
        "{\"host\":\"*.web.test\",\"role\":\"source\"},{\"host\":\"mail.test\",\"role\":\"action\"}"
        ","
        "{\"host\":\"raw.test\",\"tunnel\":true},{\"host\":\"llm.test\",\"protocol\":\"openai\"}]},"
        "\"mcp\":{\"m\":{\"url\":\"https://mcp.test/m\",\"tools\":{\"ask\":[\"a\"]}}}}";
    struct error err;
    AUTO_JSON *json = json_loads(text, 0, NULL);
    REQUIRE(policy_from_json(json, policy, &err) == 0);
}
