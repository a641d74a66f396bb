/* What the monitor reads. Its own handlers run, down to the summary that a person is shown, with no
 * box behind them. */
#include "peer.h"
#include "peer_policy.h"
#include "scratch.h"

#include "host/handoff/pem.h"
#include "host/launch/launch.h"
#include "host/monitor/egress_internal.h"
#include "host/monitor/internal.h"
#include "lib/base/say.h"
#include "lib/link/request.h"

/* One line for each record and each stop. */
static struct buf *story;

int __wrap_audit_record(struct audit *audit, const char *event, enum audit_source source,
                        json_t *fields, struct error *err);

int __wrap_audit_record(struct audit *audit, const char *event, enum audit_source source,
                        json_t *fields, struct error *err)
{
    AUTO_JSON *taken = fields;
    REQUIRE(json_is_object(taken) || memory_is_short());
    if (!taken)
        return fail_memory(err);
    for (const char *letter = json_text_at(taken, "summary"); letter && *letter; letter++)
        REQUIRE(*letter >= ' ' && *letter <= '~');
    return buf_printf(story, "%s\n", event);
}

static void require_one_safe_line(const char *text)
{
    for (; text && *text; text++)
        REQUIRE((uint8_t)*text >= ' ' && *text != 0x7f);
}

static void stop_for(struct monitor_context *context, const struct error *why)
{
    require_one_safe_line(why->text);
    buf_add_text(story, "stop\n");
}

/* No one answers, so nothing that a peer says may lead here. */
static void policy_changed(struct monitor_context *context)
{
    REQUIRE(false);
}

static void ignore_message(void *context, const char *line, bool is_news)
{
}

static struct monitor_context begin_story(struct buf *result)
{
    static struct policy policy;
    static struct box box = { .name = "box", .workspace = "/workspace", .fd = -1 };
    const struct state *state = scratch_state();
    if (!story) {
        peer_policy(&policy);
        say_divert(ignore_message, NULL);
    }
    /* A box remembers, in its folder, that it has read from a source. */
    close_fd(&box.fd);
    tree_remove(state->fd, box.name);
    box.fd = make_folders_beneath(state->fd, box.name, 0700);
    scratch_put("box/" STORED_POLICY, "{}", 2);
    story = result;
    return (struct monitor_context){ peer_loop(), state,    &box,          &policy,
                                     NULL,        stop_for, policy_changed };
}

static int start_approvals(struct monitor_context *context, struct approvals **approvals,
                           struct error *err)
{
    AUTO_JSON *stored = policy_to_json(context->policy), *traffic = json_array();
    return stored ? approvals_start(context, stored, traffic, approvals, err) : -ENOMEM;
}

/* A request to read is left out: it would look the fuzzer's path up on this machine. */
static int frame_request(const struct buf *content, struct buf *out)
{
    return buf_text(content)[0] == REQUEST_READ ? -EINVAL
                                                : buf_put_blob(out, content->data, content->len);
}

static void on_job_started(void *owner)
{
    buf_add_text(story, "started\n");
}

static void on_job_ended(void *owner, int exit_code, const char *why)
{
    require_one_safe_line(why);
    buf_printf(story, "ended %d\n", exit_code);
}

/* The first byte chooses the phase. The box is already ending, so that no command is started. */
static int from_init_link(const char *bytes, size_t len, struct buf *result)
{
    const struct job_watcher watcher = { on_job_started, on_job_ended };
    struct handoff run = HANDOFF_INIT;
    run.is_machine = true;
    struct monitor monitor = {
        begin_story(result),
        &run,
        len > 0 && bytes[0] == 's' ? PHASE_SETTING_UP : PHASE_RUNNING,
        .jobs = { { MAIN_JOB, watcher }, { MAIN_JOB + 1, watcher } },
        .exit_code = 0,
    };
    const struct peer init = {
        { from_init, &monitor.phase, NULL, &monitor, CONTROL_STREAMS_MAX, .leads = true },
        &monitor.link,
        frame_request,
    };
    struct error err;
    int code = len > 0 ? start_approvals(&monitor.context, &monitor.approvals, &err) : -EINVAL;
    if (code == 0)
        code = ports_open(&monitor, &err);
    if (code == 0)
        code = peer_play(&init, bytes + 1, len - 1);
    ports_close(&monitor);
    approvals_stop(&monitor.approvals);
    peer_settle();
    return code;
}

static void on_certificate(void *owner, const void *ca, size_t len)
{
    REQUIRE(len > 0);
    buf_add(story, ca, len);
}

static int from_child(const struct link_handler *handlers, const char *bytes, size_t len,
                      struct buf *result)
{
    struct monitor_context context = begin_story(result);
    struct egress egress = { .config = { &context, NULL, on_certificate } };
    struct worker_process child = { &egress, "child", .state = STARTING };
    const struct peer peer = {
        { handlers, &child.state, NULL, &child, EXCHANGES_MAX, .leads = true },
        &child.link,
    };
    struct error err;
    TAILQ_INIT(&egress.budget.charges);
    TRY(start_approvals(&context, &egress.config.approvals, &err));
    int code = peer_play(&peer, bytes, len);
    egress_summarise(&egress, true);
    for (size_t i = 0; i < egress.tally_count; i++)
        require_one_safe_line(egress.tallies[i].reason);
    egress_requests_free(&egress);
    token_usage_free(&egress.budget.spent);
    tallies_free(&egress);
    approvals_stop(&egress.config.approvals);
    peer_settle();
    return code;
}

static int from_gate_link(const char *bytes, size_t len, struct buf *result)
{
    return from_child(from_gate, bytes, len, result);
}

static int from_broker_link(const char *bytes, size_t len, struct buf *result)
{
    return from_child(from_broker, bytes, len, result);
}

/* What `cordon exec` sends on the control socket. */
static int job(const char *bytes, size_t len, struct buf *result)
{
    AUTO(job_request_free) struct job_request request = { 0 };
    struct reader reader = reader_of(bytes, len);
    TRY(reader_job_request(&reader, &request));
    TRY(buf_put_job_request(result, &request));
    REQUIRE(request.argv.count > 0 && same_bytes(result, bytes, len));
    return 0;
}

static int read_certificates(const char *bytes, size_t len, struct buf *out)
{
    struct error err = { 0 };
    AUTO_FREE char *path = text_format("%s/ca.pem", scratch_state()->path);
    EXPECT(path);
    scratch_put("ca.pem", bytes, len);
    AUTO_BUF struct buf blobs = { 0 };
    TRY(explained(pem_read(path, &blobs, &err), &err));
    for (struct reader each = reader_of(blobs.data, blobs.len); each.left > 0;) {
        const void *der = reader_blob(&each, &len);
        pem_put(out, der, len);
    }
    return out->failed;
}

static int pem(const char *bytes, size_t len, struct buf *result)
{
    AUTO_BUF struct buf again = { 0 };
    TRY(read_certificates(bytes, len, result));
    EXPECT(read_certificates(result->data, result->len, &again) == 0);
    REQUIRE(same_bufs(result, &again));
    return 0;
}

#define JOB(number) "\0\0\0" number
#define ASK(kind, subject, host) \
    "\16" CONTENT kind "\1" STRING(subject) STRING(host) STRING("why\033")
#define NO_REFS "\0\0\0\0"
#define REPORT(steps, host, method, path, refs)                                                 \
    "\5" steps STRING("https") STRING(host) "\1\273" STRING(method) STRING(path) STRING("rule") \
        STRING("") STRING("reason\n") "\0\0\0\0" refs STRING("model") NO_REFS                   \
        "\0\0\0\1" STRING("a tool") STRING("?q\033")
#define COUNT_OF(tokens) "\0\0\0\0\0\0\0" tokens
#define TOKENS(input) COUNT_OF(input) COUNT_OF("\2") COUNT_OF("\1") COUNT_OF("\0")

const struct fuzz_target fuzz_targets[] = {
    { "init-to-monitor",
      from_init_link,
      {
          SEED("s\11\0\0\0\17" STRING("boot id") NEXT "\12" JOB("\1") NEXT
               "\13" JOB("\2") "\177" STRING("no\033 such") NEXT "\17" NEXT "\14" JOB("\1") "\3"),
          SEED("r" ASK("\0", "g1thub.com:8443", "") NEXT ASK("\1", "key", "xn--a.test") NEXT ASK(
              "\3", "memory=4G", "") NEXT ASK("\4", "fetch", "") NEXT ASK("\5", "01234567", "")),
          SEED("r\15\0\120"),
      } },
    { "gate-to-monitor",
      from_gate_link,
      { SEED("\2" STRING("DER") NEXT "\1" STRING("last\033 words")) } },
    { "broker-to-monitor",
      from_broker_link,
      {
          SEED(REPORT("\3", "api.test", "GET", "/v1/a", NO_REFS)
                   NEXT REPORT("\20", "api.test", "GET", "/v1/a", NO_REFS)
                       NEXT REPORT("\10", "api.test", "GET", "/v1/a", NO_REFS)
                           NEXT REPORT("\4", "", "", "", NO_REFS)),
          SEED(REPORT("\1", "git.test", "POST", "/r/git-receive-pack",
                      "\0\0\0\1" STRING("refs/heads/a"))),
          SEED(REPORT("\1", "a.web.test", "GET", "/", NO_REFS)
                   NEXT REPORT("\1", "mail.test", "POST", "/", NO_REFS)),
          SEED(REPORT("\1", "other.test", "GET", "/a", NO_REFS)
                   NEXT REPORT("\1", "raw.test", "", "", NO_REFS) NEXT "\1" STRING("why")),
          SEED(REPORT("\1", "git.test", "GET", "", NO_REFS)),
          SEED("\6" STRING("model") TOKENS("\100") "\0" TOKENS("\10") CONTENT "\1" TOKENS("\11")),
      } },
    { "job", job, { SEED("\7\0\30\0\120\0\0\0\2/\0\0\0\0\1\0\0\0\3sh\0\0\0\0\1\0\0\0\4A=b\0") } },
    { "pem",
      pem,
      { SEED("key\n-----BEGIN CERTIFICATE-----\r\nMIEDYWJj\r\n-----END CERTIFICATE-----") } },
    { 0 },
};
