/* Records what a request asks the provider to run or to contact. */
#pragma once

#include "confined/inspector/walk.h"

/* A use that is not confined to any place. */
int use_add(struct walk *walk, const char *name, enum tool_class class);
/* The value is a string, which the provider would fetch unless it is a data: URL. */
int use_url(struct walk *walk, const struct visit *visit);
/* A fetch that is confined to DOMAINS and their subdomains, if that is a list with some in it. */
int use_domains(struct walk *walk, const char *name, json_t *domains);
/* DATA is a string whose length says nothing of its tokens, such as an image. */
void use_binary(struct walk *walk, const json_t *data);
/* Gives the path of URL, and fills PLACE. NULL unless it is an http or https URL that every parser
 * reads alike. */
const char *url_place(const json_t *url, struct authority *place);

/* Visits a tool by the row of TYPES whose key matches its member KEY. In such a table, '#' stands
 * for any digit, and "" for a tool without that member. A tool with no row is a fetch. */
int use_tool(struct walk *walk, const struct visit *visit, const char *key,
             const struct row *types);

visitor read_tools;    /* use_tool for each, by its "type" and the row's inner table */
visitor read_use;      /* a use of the row's class, and then read_inner */
visitor read_subagent; /* the same, for a model that the request's cap does not bind */
visitor read_servers;  /* for each, a use of the row's class: at its address, if it has one */
visitor read_address;
visitor read_other_address; /* a field that sends the provider elsewhere than the address says */
visitor read_headers;       /* that the provider would send to a server */
