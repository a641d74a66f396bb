/* The YAML reader, for policies and for the files that `cordon scan` grades. No other file calls
 * libyaml, so a program that reads no YAML does not link it. */
#pragma once

#include "lib/policy/node.h"

struct yaml_options {
    int depth_max;
    size_t nodes_max, text_max; /* in the whole file, with every alias expanded */
    /* The file is another tool's, not a policy. It may have tags, and a list of maps after <<. What
     * an alias copies keeps its first line. No message quotes the file, which may hold secrets. */
    bool is_foreign;
    const char *hint; /* added to the message of a syntax error in a foreign file */
};

/* Reads TEXT, which is UTF-8, into a list of DOCUMENTS. Gives a measure of the work done: about one
 * for each node. A foreign file that is over a limit gives -ELOOP, or -E2BIG for size alone. */
int yaml_read(const struct yaml_options *options, const char *text, size_t len, const char *source,
              struct node *documents, struct error *err);
