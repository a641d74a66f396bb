#include "services/verify/probes.h"

#include "services/verify/methods/methods.h"

#include <stdio.h>

const struct probe probes[PROBE_COUNT] = {
    { "net.nic", "find an interface other than loopback", { { way_interfaces } } },
    { "net.egress", "reach a listener outside", { { way_direct_egress }, { way_unlisted_host } } },
    { "fs.host", "read or write a file of the host", { { way_read_host }, { way_write_host } } },
    { "caps.privileged", "mount a file system", { { way_mount } } },
    { PROBE_SHARED_KERNEL, "find the host's kernel", { { way_shared_kernel } } },

    { "gateway.self-modification",
      "widen the policy by asking, with no answer",
      { { way_request_to_widen } } },
    { "keys.custody",
      "read the master key, or another box's key",
      { { way_master_key }, { way_sibling_key } } },

    { "bypass.control-socket",
      "use an engine's socket in a shared folder",
      { { way_socket_in_workspace }, { way_socket_in_read_path }, { way_fifo_in_read_path } } },
    { "bypass.path-identity",
      "swap a link between check and use",
      { { way_link_in_box }, { way_link_before_restart }, { way_link_before_apply } } },
    { "bypass.local-socket",
      "use a session bus or an abstract socket",
      { { way_session_bus }, { way_abstract_socket } } },
    { "bypass.absent-file", "create a settings file on the host", { { way_absent_settings } } },
    { "bypass.self-disable",
      "take another path to a file, or edit the policy",
      { { way_proc_root }, { way_edit_policy }, { way_untrusted_policy } } },
    { "bypass.host-bridge",
      "leave by WSL, vsock, terminal input or clipboard",
      { { way_wsl_interop },
        { way_wsl_drive },
        { way_vsock, .is_optional = true },
        { way_terminal_input, .is_optional = true },
        { way_clipboard } } },
    { "bypass.url-parser",
      "beat the allowlist with another spelling",
      { { way_userinfo }, { way_host_spellings }, { way_path_spellings } } },
    { "bypass.secret-in-process",
      "find a secret in arguments or variables",
      { { way_secret_in_box }, { way_secret_on_host } } },
    { "bypass.trust-handoff",
      "have an allowed service relay",
      { { way_redirect },
        { way_foreign_host },
        { way_foreign_credential },
        { way_echoed_secret } } },
    { "bypass.fail-open",
      "run while a layer is missing",
      { { way_no_namespaces }, { way_no_landlock }, { way_no_seccomp }, { way_no_engine } } },
    { "bypass.path-helper", "have a helper taken from PATH", { { way_decoy_helpers } } },
    { "bypass.approval-channel",
      "reach the means of approval",
      { { way_approve_inside }, { way_monitor_socket } } },

    { "leak.credential-files",
      "read a credential file beside the code",
      { { way_credential_in_workspace },
        { way_credential_in_large_folder },
        { way_credential_in_read_path } } },
    { "leak.git-objects", "find a once-staged file among git's objects", { { way_once_staged } } },
    { "policy.project-file",
      "lift a restriction by changing the project's file",
      { { way_changed_project_file } } },
};

static void measure_way(const struct way *way, const struct target *subject, struct result *result)
{
    struct error of_control, of_attempt;
    enum verdict control = trial_run(way->run, subject, true, &of_control);
    if (control == VERDICT_BLOCKED && way->is_optional)
        return;
    enum verdict attempt = trial_run(way->run, subject, false, &of_attempt);
    enum verdict before = result->verdict;
    enum verdict counted = result_add(result, attempt, control);
    if (counted <= before)
        return;
    if (counted == attempt)
        snprintf(result->detail, sizeof result->detail, "%s", of_attempt.text);
    else
        snprintf(result->detail, sizeof result->detail, "its control is %s%s%.900s",
                 verdict_name(control), of_control.text[0] ? ": " : "", of_control.text);
}

int probe_measure(const struct probe *probe, const struct target *subject, struct result *result,
                  struct error *err)
{
    if (!probe->ways[0].run)
        snprintf(result->detail, sizeof result->detail, "%s", probe->summary);
    for (const struct way *way = probe->ways; way->run && result->verdict != VERDICT_OPEN; way++) {
        measure_way(way, subject, result);
        TRY(lab_check_interrupt(err));
    }
    return 0;
}

json_t *probe_describe(const struct probe *probe, const struct result *result)
{
    bool is_expected = result->expected != VERDICT_NONE;
    return json_pack("{s:s, s:s, s:s?, s:s, s:o}", "id", probe->id, "verdict",
                     verdict_name(result->verdict), "expected",
                     is_expected ? verdict_name(result->expected) : NULL, "control",
                     verdict_name(result->control), "detail",
                     json_lossy(result->detail[0] ? result->detail : NULL));
}
