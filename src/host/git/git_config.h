/* Reading git's settings, and choosing those that a box gets. Nothing here touches a file. */
#pragma once

#include "lib/base/strlist.h"

/* LISTING is what `git config --list -z` printed. This gives the last value of KEY, or NULL. */
const char *git_config_value(const struct buf *listing, const char *key);
/* Appends each NAME for which there is a key SECTION.NAME.*, once. */
int git_config_subsections(const struct buf *listing, const char *section, struct strlist *names);
void git_config_put(struct buf *out, const char *key, const char *value);
/* Appends the settings that are known to hold no credential and no path. */
int git_config_carry(const struct buf *listing, struct buf *out);
/* As git_config_carry, but writes a repository's whole config file. */
int git_config_clean(const struct buf *listing, struct buf *out);
/* Appends URL without its password, token or query. */
void url_without_credentials(struct buf *out, const char *url);
