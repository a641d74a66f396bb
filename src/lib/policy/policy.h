/* A policy after its sources have been merged and checked. Hosts are in lower case, methods in
 * upper case, and host paths absolute. */
#pragma once

#include "lib/base/json.h"
#include "lib/base/strlist.h"
#include "lib/policy/token_count.h"

/* In rising order of precedence. */
enum rule_action {
    ACTION_ALLOW,
    ACTION_ASK,
    ACTION_DENY,
};

enum rule_role {
    ROLE_NONE,
    ROLE_SOURCE,
    ROLE_ACTION,
};

/* The API that a host speaks, by which the inspector reads its requests. */
enum protocol {
    PROTOCOL_NONE,
    PROTOCOL_ANTHROPIC,
    PROTOCOL_OPENAI,
    PROTOCOL_GEMINI,
    PROTOCOL_BEDROCK,
    PROTOCOL_MCP,
    PROTOCOLS,
};

struct rule {
    char *host;             /* a name, "*.name", an address, or ANY_HOST to deny or to pull */
    uint16_t port;          /* or, in a deny rule, ANY_PORT */
    struct strlist methods; /* empty for all */
    struct strlist paths;   /* empty for all */
    char *secret;           /* or NULL */
    enum rule_action action;
    enum rule_role role;
    enum protocol protocol; /* it binds every request to the host, on any port */
    bool tunnel;
    bool is_private;
    bool is_fallback;  /* it asks, but only where no other rule decides */
    bool only_narrows; /* it only restricts: it never turns a refusal into a question */
    char *origin;      /* "FILE:LINE", or the flag or grant that made it */
};

struct secret_use {
    char *name;
    char *env;    /* the variable that gets the placeholder, or NULL */
    char *header; /* an extra header that may carry the secret, in lower case, or NULL */
};

struct endpoint {
    char *host; /* a name or an address; IPv6 without brackets */
    uint16_t port;
};

struct host_mapping {
    char *name;
    struct endpoint dial; /* port 0 keeps the request's port */
};

struct service {
    uint16_t box_port;
    struct endpoint dial;
};

struct network_policy {
    enum rule_action unlisted; /* deny or ask */
    struct rule *rules;
    size_t rule_count;
    struct host_mapping *hosts;
    size_t host_count;
    struct strlist ca;
    char *proxy; /* a URL, or NULL */
    struct service *services;
    size_t service_count;
};

#define POLICY_VERSION 1
/* Of a box's policy.json. Format 1 does not give its number. */
#define POLICY_FORMAT 4
#define ANY_HOST "*"
#define ANY_PORT 0
/* A user name for Basic authentication. It gives way to the one in a secret of USER:PASSWORD. */
#define USER_FROM_SECRET "cordon"
#define SSH_PORT 22
#define HTTPS_PORT 443
#define UNLIMITED UINT64_MAX
#define DEFAULT_PIDS 4096
#define TOOL_NAME_MAX 128
#define TOOL_PLACE "models.tools."
#define TOOL_PLACE_SIZE (sizeof TOOL_PLACE + TOOL_NAME_MAX)

/* A limit that is not set is UNLIMITED. */
struct limits {
    uint64_t time_ms;
    uint64_t memory;
    uint64_t pids;
    uint64_t disk;
    uint64_t requests;
    uint64_t upload;
    uint64_t tokens;
    uint64_t cost; /* in millionths of a US dollar */
    uint64_t cpus;
};

/* One source's patterns for the names that it allows, and those that it holds: name_filter.h. */
struct name_filter {
    struct strlist allow, ask;
    char *origin;
};

struct name_filters {
    struct name_filter *items;
    size_t count;
};

enum tool_class {
    TOOL_SEARCH,
    TOOL_CODE,
    TOOL_FETCH,
    TOOL_MCP,  /* a provider calls an MCP server */
    TOOL_CALL, /* the box itself calls an MCP server's tool; `models.tools` has no say in that */
    TOOL_CLASSES,
};

struct model_policy {
    struct name_filters allow;
    struct strmap tools; /* from each class, or a type name, to "allow", "ask" or "deny" */
    struct price *prices;
    size_t price_count;
};

/* A server under `mcp`. It has either a URL, with a rule of its own among the network's, or a
 * command. */
struct mcp_entry {
    char *name;
    char *url;
    struct endpoint place; /* these two are parts of the URL */
    char *path;            /* without the query */
    char *secret;          /* or NULL */
    struct strlist command;
    struct name_filters tools;
};

/* Something that a profile puts in a new box's HOME. */
struct home_file {
    char *path;          /* from the home folder */
    bool copy;           /* the user's own file or folder, whole */
    struct strlist keep; /* or only these settings of the user's file, with `text` on top */
    char *text;          /* a template, or NULL */
};

/* The `agent` section, which only profiles have. */
struct agent_setup {
    struct strmap programs; /* to lend from the user's PATH; each value says how to install it */
    struct home_file *home;
    size_t home_count;
    /* The commands that continue its last conversation. The last two hold "${message}". */
    struct strlist resume, resume_message, resume_headless;
};

/* What builds a system, as root in a box of its own, before the first box that needs it. */
struct system_setup {
    struct strlist run;            /* shell commands; with none, there is no set-up */
    struct strlist files;          /* paths from the top of the workspace */
    struct strlist extends;        /* profiles, for their rules */
    struct network_policy network; /* only its rules are used */
};

struct system_policy {
    bool sudo;
    bool containers; /* never without sudo */
    char *image;     /* "docker://NAME", "scratch", an absolute path, or NULL */
    struct system_setup setup;
};

struct policy {
    char *tier;
    struct strlist command;
    struct system_policy system;
    struct strlist read;
    struct strlist hide;
    struct strlist show;
    struct strlist copy;
    struct strmap env_set;
    struct strlist env_pass;
    struct secret_use *secrets;
    size_t secret_count;
    struct network_policy network;
    struct strlist publish; /* each is "HOSTPORT:BOXPORT": see parse_published */
    struct model_policy models;
    struct mcp_entry *mcp_entries;
    size_t mcp_entry_count;
    /* Filters for servers that a later source may still add: see narrow.h. They are not stored. */
    struct mcp_entry *mcp_restrictions;
    size_t mcp_restriction_count;
    struct limits limits;
    uint64_t checkpoint_ms; /* between timed checkpoints, or 0 for never */
    uint64_t approval_timeout_ms;
    struct strlist notify;
    struct strmap engines;
    struct agent_setup agent;
    /* Where each value came from, by its place: "tier", "env.set.CI", "files.read.0". */
    json_t *origins;
};

/* Indexed by the enums above. Each list ends with NULL. */
extern const char *const rule_action_names[];
extern const char *const rule_role_names[];
extern const char *const protocol_names[];
extern const char *const tool_class_names[];
/* An unknown NAME denies. */
enum rule_action rule_action_named(const char *name);
bool is_tool_class(const char *name);
/* The keys under `limits`, and then NULL. */
extern const char *const limit_names[];
/* The field of LIMITS that KEY names, or NULL. */
uint64_t *limit_named(struct limits *limits, const char *key);

/* The empty policy. */
int policy_init(struct policy *policy, struct error *err);
void policy_free(struct policy *policy);

/* The whole policy, origins included: how it is stored with a box, recorded, and sent to the
 * broker. policy_from_json checks it as strictly as a file. */
json_t *policy_to_json(const struct policy *policy);
int policy_from_json(const json_t *json, struct policy *policy, struct error *err);
int policy_copy(const struct policy *policy, struct policy *copy, struct error *err);
/* policy_to_json without the proxy's credentials, for people and for the record. */
json_t *policy_to_shown_json(const struct policy *policy);

/* The checks that are possible only after every source has been merged. */
int policy_check(const struct policy *policy, struct error *err);

void rule_free(struct rule *rule);
/* True if the rule needs to see inside the connection: it has methods, paths, a secret or a
 * protocol. */
static inline bool rule_inspects(const struct rule *rule)
{
    return rule->methods.count > 0 || rule->paths.count > 0 || rule->secret ||
           rule->protocol != PROTOCOL_NONE;
}

/* True if the rule can refuse or hold a request that other rules allow. */
static inline bool rule_restricts(const struct rule *rule)
{
    return !rule->is_fallback && (rule->action != ACTION_ALLOW || rule->role != ROLE_NONE);
}

bool rule_covers(const struct rule *rule, const char *host, uint16_t port);
/* True if a tunnel to PORT could carry a request that bypasses the rule. */
bool rule_inspects_port(const struct rule *rule, uint16_t port);
/* True if both match the same requests, and have the same action and role. */
bool rule_same_verdict(const struct rule *one, const struct rule *other);

/* True if RULE was made for one of the servers under `mcp` in POLICY. */
bool rule_is_from_mcp(const struct rule *rule, const void *policy);

/* The rule as a policy file would have it, with its origin. */
json_t *rule_to_json(const struct rule *rule);

/* Appends a copy of RULE, if the policy stays valid with it, and lists its secret if that is new. A
 * rule that is there already moves to the end. */
int policy_add_rule(struct policy *policy, const struct rule *rule, struct error *err);
/* Removes each rule that DROPS picks, and gives their number. */
size_t policy_drop_rules(struct policy *policy,
                         bool (*drops)(const struct rule *rule, const void *context),
                         const void *context);
/* True if some rule has a protocol, so that the box needs an inspector. */
bool policy_inspects(const struct policy *policy);
/* The price under MODEL's own name, or else under the longest pattern that matches it; or NULL. */
const struct price *policy_price(const struct policy *policy, const char *model);
/* The server under `mcp` with this NAME, or NULL. */
struct mcp_entry *policy_mcp_entry(const struct policy *policy, const char *name);
/* Checks only the form of NAME: a class of tools, a provider's type name, or SERVER/TOOL. */
int tool_name_check(const char *name, struct error *err);
/* NAME is a class or a type name. */
int policy_set_tool(struct policy *policy, const char *name, enum rule_action action,
                    const char *origin, struct error *err);
/* Allows what a NAME of that form stands for. An MCP server's tool that a filter holds is still
 * held. */
int policy_allow_tool(struct policy *policy, const char *name, const char *origin,
                      struct error *err);
/* Appends a copy of FILTER, unless an equal one is there. */
int name_filters_add(struct name_filters *filters, const struct name_filter *filter);
void name_filters_free(struct name_filters *filters);
/* Reads "[HOSTPORT:]BOXPORT". A HOSTPORT of 0 stands for any free port. */
int parse_published(const char *text, uint16_t *host_port, uint16_t *box_port);
/* Where `network.hosts` says to dial HOST, or NULL. */
const struct endpoint *network_mapping(const struct network_policy *network, const char *host);
const struct secret_use *policy_secret(const struct policy *policy, const char *name);
/* The entry for NAME, which is added if need be; NULL when memory runs out. */
struct secret_use *policy_use_secret(struct policy *policy, const char *name);
/* The origin of the value at a place such as "limits.time", or "default". */
const char *policy_origin(const struct policy *policy, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
int policy_set_origin(struct policy *policy, const char *place, const char *origin,
                      struct error *err);
