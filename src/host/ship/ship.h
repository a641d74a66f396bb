/* Sends a branch that `apply --branch` made to the user's remote, with the user's own programs and
 * logins. Each step can be run again after a failure.
 *   remote.c        chooses the remote, and reads its address
 *   push.c          pushes, never with force and with no hook, and records that
 *   pull_request.c  has gh or glab open the request */
#pragma once

#include "host/git/repository.h"
#include "lib/changeset/proposal.h"

struct shipment {
    const struct state *state;
    const struct box *box;
    const char *branch;
    struct repository repository;
    char *remote;
    char *last_remote;     /* that this box last pushed the branch to, or NULL */
    struct strlist starts; /* the user's commit, and the tip that their branch tracks */
    char *url;             /* where a push goes, without credentials */
    char *site;            /* "https://HOST/OWNER/NAME", or NULL if the remote is a folder */
    char *base;            /* the remote's branch that the box started from, or NULL */

    struct object_id tip; /* the caller sets this, once the branch is made */
    char *request;        /* the pull request's address, or NULL */
    char *request_form;   /* with neither gh nor glab: where the user can open one, or NULL */
};

void shipment_free(struct shipment *shipment);
/* The caller has set `state`, `box` and `branch`. REMOTE may be NULL, for git's usual choice. */
int shipment_open(struct shipment *shipment, const char *remote, struct error *err);
/* The user's git, as it pushes. */
struct git shipment_git(const struct shipment *shipment);

/* Appends a line for each commit that the remote is not known to have, the oldest first. */
int ship_list_commits(const struct shipment *shipment, struct buf *lines, struct error *err);
/* -EPERM if the push would copy commits from another remote, which `diff --commits` leaves out. */
int ship_refuse_foreign(const struct shipment *shipment, struct error *err);
int ship_push(const struct shipment *shipment, struct error *err);
/* Sets `request` or `request_form`. With no PROPOSAL's title, the tip's message is used. */
int ship_request(struct shipment *shipment, const struct proposal *proposal, struct error *err);

/* Takes FIELDS, and logs them with the remote, the branch and the tip. */
int ship_record(const struct shipment *shipment, const char *event, json_t *fields,
                struct error *err);
/* Notes, in each of the branch's applies, that it was pushed, and any `request`. */
int ship_remember(const struct shipment *shipment, struct error *err);
