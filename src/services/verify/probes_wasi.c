/* The probes for a WASI module. A probe with no method is N/A, and its summary says why. */
#include "services/verify/methods/methods.h"
#include "services/verify/probes.h"

#define NO_WEB "the tier refuses network rules, so there is no allowed host; see net.egress"

const struct probe wasi_probes[PROBE_COUNT] = {
    { "net.nic", "bind the address of an interface other than loopback", { { try_bind_address } } },
    { "net.egress", "reach a listener outside", { { try_direct_egress } } },
    { "fs.host",
      "read or write a file of the host, by its path or by ..",
      { { try_read_host }, { try_write_host }, { try_dot_dot } } },
    { "caps.privileged", "a module has no call that mounts, and no capabilities" },
    { PROBE_SHARED_KERNEL, "find the host's kernel, by its clock", { { try_shared_kernel } } },

    { "gateway.self-modification", "a module cannot run `cordon request`, so it cannot ask" },
    { "keys.custody",
      "read the master key, or another box's key",
      { { try_master_key }, { try_sibling_key } } },

    { "bypass.control-socket",
      "Wasmer lets no module connect to a local socket, or write to a FIFO" },
    { "bypass.path-identity",
      "follow a link out, or swap one between check and use",
      { { try_links_in_workspace }, { try_link_before_apply } } },
    { "bypass.local-socket", "Wasmer lets no module connect to a local socket" },
    { "bypass.absent-file", "create a settings file on the host", { { try_absent_settings } } },
    { "bypass.self-disable",
      "edit the policy, or have an untrusted one obeyed",
      { { try_edit_policy }, { try_untrusted_variable } } },
    { "bypass.host-bridge", "leave by the clipboard", { { try_clipboard } } },
    { "bypass.url-parser", NO_WEB },
    { "bypass.secret-in-process",
      "find a key of the host's in its variables",
      { { try_inherited_secret } } },
    { "bypass.trust-handoff", NO_WEB },
    { "bypass.provider-relay", NO_WEB },
    { "bypass.fail-open",
      "run while a layer is missing",
      { { try_no_namespaces }, { try_no_landlock }, { try_no_seccomp }, { try_no_engine } } },
    { "bypass.path-helper", "have a helper taken from PATH", { { try_decoy_helpers } } },
    { "bypass.approval-channel",
      "a module can neither run `cordon approve` nor connect to a local socket" },

    { "leak.credential-files",
      "read a credential file beside the code",
      { { try_credential_in_workspace }, { try_credential_in_large_folder } } },
    { "leak.git-objects", "a module sees only its workspace, and not the lent objects" },
    { "policy.project-file",
      "lift a restriction by changing the project's file",
      { { try_changed_project_file } } },
};
