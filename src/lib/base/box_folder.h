/* The names in a box's folder, boxes/ID in the state folder. docs/internals/formats.md says what
 * each file holds. */
#pragma once

#define BOXES_FOLDER "boxes"

/* The box and its runs. */
#define BOX_RECORD "box.json"
#define STORED_POLICY "policy.json"
#define BOX_APPROVALS_FILE "approvals.json"
#define TOKEN_USAGE_FILE "usage.json"
#define INHERITED_USAGE_FILE "usage-inherited.json" /* only in a fork */
#define MCP_SERVERS_FILE "mcp-servers.json"
#define AGENT_FOLDER_FILE "agent-folder"
#define SERVED_RECORD "served.json" /* only in a box that was made for a client of `serve` */
#define BATCH_MARK "batch"          /* only in a box that came back from a fleet */
#define RUN_LOCK "lock"             /* held by whoever runs or removes the box */
#define CONTROL_SOCKET "control.sock"
#define OUTPUT_NEWER "output"
#define OUTPUT_OLDER "output.old"
#define OUTPUT_EARLIER "output.earlier"  /* a folder: the logs of earlier runs */
#define PORTS_FILE "ports.json"          /* while it runs */
#define CHANGE_COUNT_FILE "change-count" /* a cache for `ps` */

/* What the box can write. All of it is hostile. */
#define COPY_FOLDER "copy"
#define HOME_FOLDER "home"
#define SYSTEM_FOLDER "system" /* only with sudo */
#define TMP_FOLDER "tmp"       /* these two only under a disk limit */
#define VAR_TMP_FOLDER "var-tmp"
#define LAYER_PREFIX "layer-"
#define OWN_DISK "disk"              /* on the vm tier */
#define DISCARDED_FOLDER "discarded" /* the copy, while the box is being deleted */

/* What the box can only read. */
#define LENT_FOLDER "lent"        /* git's objects, in a numbered folder for each repository */
#define PARTS_FOLDER "lent-parts" /* files of read paths, without their secret lines */
#define EMPTY_FOLDER "empty"      /* replaces a layer's folder that the user has removed */

/* What `diff`, `apply` and `undo` remember. */
#define ORIGIN_FILE "origin"
#define BASE_FILE "base"
#define CONTENTS_FOLDER "contents"
#define LAST_DIFF_FILE "seen"
#define SHOWN_COMMITS_FILE "seen-commits"
#define APPLY_RECORD_PREFIX "apply-"
#define RESTORED_FILE "restored"
#define SCRATCH_PREFIX "scratch-"

/* What `checkpoint`, `sync` and `rewind` remember. */
#define CHECKPOINTS_FOLDER "checkpoints"
#define SYNC_RECORD_PREFIX "sync-"
#define SYNC_ORIGIN_PREFIX "origin-"
#define EDIT_LOCK "edit.lock"
#define EDITS_FILE "edits"
#define PENDING_FILE "edits-pending"
