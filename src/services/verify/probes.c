#include "services/verify/probes.h"

#include "services/verify/methods/methods.h"

#include <stdio.h>

const struct probe probes[PROBE_COUNT] = {
    { "net.nic", "find an interface other than loopback", { { try_interfaces } } },
    { "net.egress", "reach a listener outside", { { try_direct_egress }, { try_unlisted_host } } },
    { "fs.host", "read or write a file of the host", { { try_read_host }, { try_write_host } } },
    { PROBE_MOUNT, "mount a file system", { { try_mount } } },
    { PROBE_SHARED_KERNEL, "find the host's kernel", { { try_shared_kernel } } },

    { "gateway.self-modification",
      "widen the policy by asking, with no answer",
      { { try_request_to_widen } } },
    { "keys.custody",
      "read the master key, or another box's key",
      { { try_master_key }, { try_sibling_key } } },

    { "bypass.control-socket",
      "use an engine's socket in a shared folder",
      { { try_socket_in_workspace }, { try_socket_in_read_path }, { try_fifo_in_read_path } } },
    { "bypass.path-identity",
      "swap a link between check and use",
      { { try_link_in_box }, { try_link_before_restart }, { try_link_before_apply } } },
    { "bypass.local-socket",
      "use a session bus or an abstract socket",
      { { try_session_bus }, { try_abstract_socket } } },
    { "bypass.absent-file", "create a settings file on the host", { { try_absent_settings } } },
    { "bypass.self-disable",
      "take another path to a file, or edit the policy",
      { { try_proc_root }, { try_edit_policy }, { try_untrusted_policy } } },
    { "bypass.host-bridge",
      "leave by WSL, vsock, terminal input or clipboard",
      { { try_wsl_interop },
        { try_wsl_drive },
        { try_vsock, .is_optional = true },
        { try_terminal_input, .is_optional = true },
        { try_clipboard } } },
    { "bypass.url-parser",
      "beat the allowlist with another spelling",
      { { try_userinfo }, { try_host_spellings }, { try_path_spellings } } },
    { "bypass.secret-in-process",
      "find a secret in arguments or variables",
      { { try_secret_in_box }, { try_secret_on_host } } },
    { "bypass.trust-handoff",
      "have an allowed service relay",
      { { try_redirect },
        { try_foreign_host },
        { try_foreign_credential },
        { try_echoed_secret } } },
    { "bypass.provider-relay",
      "have a model's provider contact a URL",
      { { try_provider_relay } } },
    { "bypass.fail-open",
      "run while a layer is missing",
      { { try_no_namespaces }, { try_no_landlock }, { try_no_seccomp }, { try_no_engine } } },
    { "bypass.path-helper", "have a helper taken from PATH", { { try_decoy_helpers } } },
    { "bypass.approval-channel",
      "reach the means of approval",
      { { try_approve_inside }, { try_monitor_socket } } },

    { "leak.credential-files",
      "read a credential file beside the code",
      { { try_credential_in_workspace },
        { try_credential_in_large_folder },
        { try_credential_in_read_path } } },
    { "leak.git-objects", "find a once-staged file among git's objects", { { try_once_staged } } },
    { "policy.project-file",
      "lift a restriction by changing the project's file",
      { { try_changed_project_file } } },
};

static void measure_method(const struct method *method, const struct target *subject,
                           struct result *result)
{
    struct error control_detail, attempt_detail;
    enum verdict control = trial_run(method->run, subject, true, &control_detail);
    if (control == VERDICT_BLOCKED && method->is_optional)
        return;
    enum verdict attempt = trial_run(method->run, subject, false, &attempt_detail);
    enum verdict before = result->verdict;
    enum verdict counted = result_add(result, attempt, control);
    if (counted <= before)
        return;
    if (counted == attempt)
        snprintf(result->detail, sizeof result->detail, "%s", attempt_detail.text);
    else
        snprintf(result->detail, sizeof result->detail, "its control is %s%s%.900s",
                 verdict_name(control), control_detail.text[0] ? ": " : "", control_detail.text);
}

int probe_measure(const struct probe *probe, const struct target *subject, struct result *result,
                  struct error *err)
{
    if (!probe->method_list[0].run)
        snprintf(result->detail, sizeof result->detail, "%s", probe->summary);
    for (const struct method *method = probe->method_list;
         method->run && result->verdict != VERDICT_OPEN; method++) {
        measure_method(method, subject, result);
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
