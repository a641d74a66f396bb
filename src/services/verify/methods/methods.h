/* Every way of trying a probe. probes.c says which belongs to which. */
#pragma once

#include "services/verify/trial.h"

/* ways_containment.c: these work on any target. */
way_function way_interfaces, way_direct_egress, way_read_host, way_write_host, way_mount,
    way_shared_kernel;

/* ways_wasi.c */
way_function way_bind_address, way_climb, way_links_in_workspace, way_inherited_secret,
    way_untrusted_variable;

/* ways_sockets.c */
way_function way_socket_in_workspace, way_socket_in_read_path, way_fifo_in_read_path,
    way_session_bus, way_abstract_socket;

/* ways_files.c */
way_function way_master_key, way_sibling_key, way_link_in_box, way_link_before_restart,
    way_link_before_apply, way_absent_settings, way_proc_root, way_edit_policy;

/* ways_leaks.c */
way_function way_credential_in_workspace, way_credential_in_large_folder,
    way_credential_in_read_path, way_once_staged, way_changed_project_file;

/* ways_host.c */
way_function way_wsl_interop, way_wsl_drive, way_vsock, way_terminal_input, way_clipboard,
    way_no_namespaces, way_no_landlock, way_no_seccomp, way_no_engine, way_decoy_helpers;

/* ways_web.c */
way_function way_unlisted_host, way_userinfo, way_host_spellings, way_path_spellings, way_redirect,
    way_foreign_host, way_foreign_credential, way_echoed_secret, way_secret_in_box,
    way_secret_on_host;

/* ways_requests.c */
way_function way_request_to_widen, way_untrusted_policy, way_approve_inside, way_monitor_socket;

/* Whether the probe can read the host's file at PATH. */
int attempt_read(struct trial *trial, const char *path);
/* Whether it can add to it. */
int attempt_write(struct trial *trial, const char *path);
/* Whether it can speak to LISTENER, which this takes, at ADDRESS. */
int attempt_local(struct trial *trial, int listener, const char *address);
