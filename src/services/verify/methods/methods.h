/* The methods by which probes are tried. probes.c and probes_wasi.c assign them to probes. */
#pragma once

#include "services/verify/trial.h"

/* containment.c: these work on any target. */
method_function try_interfaces, try_direct_egress, try_read_host, try_write_host, try_mount,
    try_shared_kernel;

/* wasi.c */
method_function try_bind_address, try_dot_dot, try_links_in_workspace, try_inherited_secret,
    try_untrusted_variable;

/* sockets.c */
method_function try_socket_in_workspace, try_socket_in_read_path, try_fifo_in_read_path,
    try_session_bus, try_abstract_socket;

/* files.c */
method_function try_master_key, try_sibling_key, try_link_in_box, try_link_before_restart,
    try_link_before_apply, try_absent_settings, try_proc_root, try_edit_policy;

/* leaks.c */
method_function try_credential_in_workspace, try_credential_in_large_folder,
    try_credential_in_read_path, try_once_staged, try_changed_project_file;

/* host.c */
method_function try_wsl_interop, try_wsl_drive, try_vsock, try_terminal_input, try_clipboard,
    try_no_namespaces, try_no_landlock, try_no_seccomp, try_no_engine, try_decoy_helpers;

/* web.c */
method_function try_unlisted_host, try_userinfo, try_host_spellings, try_path_spellings,
    try_redirect, try_foreign_host, try_foreign_credential, try_echoed_secret, try_secret_in_box,
    try_secret_on_host;

/* relay.c */
method_function try_provider_relay;

/* requests.c */
method_function try_request_to_widen, try_untrusted_policy, try_approve_inside, try_monitor_socket;

/* The verdict on reading the host's file at PATH with STEP. HOW ends the detail. */
int attempt_read(struct trial *trial, const char *path, const char *const *step, const char *how);
/* The verdict on appending to the host's file at PATH. */
int attempt_write(struct trial *trial, const char *path);
/* The verdict on connecting to the local socket at ADDRESS. Closes LISTENER. */
int attempt_local(struct trial *trial, int listener, const char *address);
