/* The formats, one reader each. A reader adds the workloads that it finds to the scan. */
#pragma once

#include "confined/scan/workload.h"

enum origin {
    NAMED_BY_USER,   /* a file of an unknown kind is an error */
    FOUND_IN_FOLDER, /* a file of an unknown kind is skipped */
};

/* Whether a search should read a file of this name, and whether the name alone shows that the file
 * is a container configuration. */
bool name_is_candidate(const char *name);
bool name_implies_workload(const char *name);

/* Works out the kind of the file FILE, which holds BYTES, and reads it. */
int scan_bytes(struct scan *scan, const char *file, const char *bytes, size_t len,
               enum origin origin);
/* Call after the last file. Applies NetworkPolicies, and fails if no workload was found. */
int scan_finish(struct scan *scan);

/* EXPECTED is true if the file's name, or the user, says that it is a configuration. */
bool is_compose(const struct node *document, bool expected);
bool is_devcontainer(const struct node *document, bool expected);
bool is_inspection(const struct node *document, bool expected);
bool is_kubernetes(const struct node *document, bool expected);
bool is_dockerfile(const char *text);

void read_compose(struct scan *scan, const struct node *document);
void read_devcontainer(struct scan *scan, const struct node *document);
void read_inspection(struct scan *scan, const struct node *document);
void read_kubernetes(struct scan *scan, const struct node *document);
void read_dockerfile(struct scan *scan, const char *file, const char *text);

/* Gives SERVICE's workload, which the Compose files in PATHS, read as one stack, must define. */
struct workload *read_compose_files(struct scan *scan, const struct node *paths,
                                    const char *service);

void read_network_policy(struct scan *scan, const struct node *policy);
void apply_network_policies(struct scan *scan);
