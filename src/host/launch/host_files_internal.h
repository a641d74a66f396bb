/* The steps that fill a copy of the host's files. TOP is the copy's folder, and each PATH is
 * absolute, as the host and the box both spell it. Each call gives a negative errno on failure. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strlist.h"

#include <sys/types.h>

#define DPKG_FOLDER "/var/lib/dpkg"
#define DPKG_STATUS DPKG_FOLDER "/status"

/* Appends the paths that exist and match PATTERNS, which ends with NULL. */
int host_paths_find(const char *const *patterns, struct strlist *paths);
/* Appends the file's content and gives its mode, or gives 0 unless every user can read it. */
int host_file_read(const char *path, struct buf *content);
int host_copy_folder(int top, const char *path);
/* The first file that is written at a path stays. */
int host_copy_write(int top, const char *path, const struct buf *content, mode_t mode);
int host_copy_link(int top, const char *path, const char *target);
/* Copies files and whole folders, as far as every user can read them. */
int host_copy_all(int top, const char *const *patterns);
/* Copies PATH if it is a link. If it is a folder, makes an empty one. */
int host_copy_outline(int top, const char *path);

/* The values are fields of dpkg's status file, and are "" if absent. */
struct package {
    const char *record; /* the whole paragraph */
    char *name;
    char *architecture;
    char *conffiles;
    char *provides;
    char *depends;  /* with Pre-Depends */
    bool is_needed; /* a library or a part of the base system, or needed by one */
    bool is_left_out;
};

struct packages {
    struct buf text;
    struct package *items; /* only those that are installed */
    size_t count;
};

void packages_free(struct packages *packages);
/* Finds none on a host without dpkg. */
int packages_read(struct packages *packages);
/* Appends one of the package's files in dpkg's info folder, such as "postinst", if it has it. */
int package_read_info(const struct package *package, const char *kind, struct buf *content);
/* Sets is_left_out for each service, and for whatever depends on one. */
int packages_leave_out_services(struct packages *packages);

/* Files and small folders that each copy holds, whether or not they were edited. */
extern const char *const host_files_copied[];
/* Folders that a box with sudo gets a copy of. Other boxes have them mounted. */
extern const char *const host_files_mounted[];

/* True if a URL in TEXT has a user name or a password. */
bool has_url_with_login(const char *text);
/* Gives 1 if the file sets a credential, as one from a company's own package may. Comments do not
 * count, since a package's have only examples. */
int holds_private_setting(const char *path, const struct buf *content);
/* For the files of R, Java and PHP, where people put logins. Takes lines out of CONTENT, and gives
 * 1 if the whole file must stay out. */
int filter_edited_file(const char *path, struct buf *content);

int host_files_fill_etc(int top, const struct packages *packages);
int host_files_fill_sudo(int top, struct packages *packages);
