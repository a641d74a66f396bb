/* Every route, and the handlers by the file that has them. openapi.json describes Cordon's own. */
#pragma once

#include "services/serve/exchange.h"

extern const struct route routes[];

/* api/server.c */
route_handler show_health, show_metrics, show_server, show_asset, show_matrix;
/* api/boxes.c */
route_handler list_boxes, create_box, show_box, stop_box, remove_box, run_command;
/* api/files.c */
route_handler read_file, write_file, remove_file, list_folder;
/* api/review.c */
route_handler show_diff, show_patch, apply_diff;
/* api/approvals.c */
route_handler list_approvals, approve_request, reject_request;
/* api/audit.c */
route_handler show_audit, verify_audit, follow_events;

/* e2b/sandboxes.c */
route_handler e2b_create, e2b_list, e2b_info, e2b_connect, e2b_set_timeout, e2b_kill;
/* e2b/commands.c */
route_handler e2b_start, e2b_join, e2b_list_processes, e2b_resize, e2b_signal, e2b_send_input,
    e2b_close_input, e2b_feed_input, e2b_end_input;
/* e2b/files.c */
route_handler e2b_download, e2b_upload, e2b_stat, e2b_list_folder, e2b_make_folder, e2b_move,
    e2b_remove, e2b_watch;

/* e2b/sandboxes.c. Refuses any user but "user": a box has only one. */
route_handler e2b_check_user;
