/* Shared by the merge*.c files: the tables that describe a policy's keys, and readers for
 * values. */
#pragma once

#include "lib/base/text.h"
#include "lib/policy/merge.h"

#define NAME_LENGTH_MAX 63
#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

struct merge {
    struct policy *policy;
    const struct source *source;
    const char *place; /* the dotted path of the current value: "network.rules" */
    struct error *err;
    bool has_own_origin; /* the value is part of one that keeps a single origin, as a rule does */
    const struct restriction_checks *checks; /* NULL for a stored policy */
};

/* Reads NODE into FIELD. Each reader knows the type of its field. */
typedef int value_reader(struct merge *merge, const struct node *node, void *field);
/* Checks one piece of text, and appends its normal form to OUT. The caller adds the origin. */
typedef int text_reader(struct merge *merge, const char *text, struct buf *out);

/* For restrictions that would match nothing: see merge_restrictions.c. */
struct restriction_checks {
    text_reader *file_pattern;
    /* Refuses a mistyped method or path in the rule at NODE. */
    int (*rule)(struct merge *merge, const struct node *node, bool allows);
    text_reader *image, *setup_file;
};

extern const struct restriction_checks restriction_checks;

/* A table ends with { 0 }. A row has exactly one of the members from `read` to `keys`. */
struct key {
    const char *name;
    size_t offset;
    value_reader *read;
    text_reader *text;      /* for a string, which each source replaces */
    value_reader *entries;  /* for a map whose keys the user chooses; reads one entry */
    text_reader *each;      /* for a strlist, to which each source appends */
    const struct key *keys; /* for a section; its offsets have the same base as this table's */
    unsigned needs;         /* a source_right */
    bool restricts;         /* an empty value would seem to allow nothing, but allow all */
};

/* Merges a whole policy. The place is "". */
int merge_document(struct merge *merge, const struct node *document);
int merge_keys(struct merge *merge, const struct node *map, const struct key *keys, void *fields);
/* Calls EACH for every entry of a map whose keys are the user's to choose. */
int merge_entries(struct merge *merge, const struct node *map, value_reader *each, void *field);
/* Records that the value at the current place, or at its item SUFFIX, came from NODE. */
int merge_set_origin(struct merge *merge, const struct node *node, const char *suffix);

int expect_text(struct merge *merge, const struct node *node);
/* Checks the key of an entry that merge_entries passed to its callback. */
int check_key(struct merge *merge, const struct node *entry, text_reader *each);
/* Adds such an entry to MAP. KEY checks its key, and its value may be any text. */
int read_pair(struct merge *merge, const struct node *entry, text_reader *key, struct strmap *map);
/* Replaces *FIELD with the normal form of NODE's text. */
int read_text(struct merge *merge, const struct node *node, text_reader *each, char **field);
int read_list(struct merge *merge, const struct node *node, text_reader *each,
              struct strlist *list);
/* Gives the index of NODE's text in NAMES, which ends with NULL. Letter case is ignored. */
int read_choice(struct merge *merge, const struct node *node, const char *const *names);
/* Appends the filter that EACH reads from NODE, or one for each item of a list of such nodes. */
int read_filters(struct merge *merge, const struct node *node, value_reader *each,
                 struct name_filters *filters);
value_reader read_flag, read_port, read_command, read_mcp_entry, read_rules;
text_reader as_written, as_host_path, as_variable, as_name, as_name_pattern;
/* Appends "/SEGMENT" for each segment but "." and empty ones. ".." stays, as only the file system
 * knows where it leads. */
void path_add_segments(struct buf *out, const char *path);

extern const struct key system_keys[], network_keys[], models_keys[], agent_keys[];

/* Moves RULE into the policy and clears it. Fails if a tunnel and an inspecting rule overlap. */
int policy_append_rule(struct policy *policy, struct rule *rule, struct error *err);
/* As policy_add_rule, but does not list the rule's secret. */
int policy_merge_rule(struct policy *policy, const struct rule *rule, struct error *err);
/* True if they differ at most in their origins. */
bool rule_equal(const struct rule *one, const struct rule *other);

/* Checks a key of `models.tools`. */
int tool_type_check(const char *name, struct error *err);
/* The checks of a server that are possible only after every source has been merged. */
int mcp_entry_check(const struct policy *policy, const struct mcp_entry *server, struct error *err);
void mcp_entry_clear_url(struct mcp_entry *server);
void name_filter_free(struct name_filter *filter);
/* Frees `models` and the servers. */
void policy_free_models(struct policy *policy);
