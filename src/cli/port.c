/* `cordon port`: publishing a port of a running box. */
#include "cli/call.h"
#include "cli/verbs.h"
#include "host/control/control.h"
#include "host/handoff/handoff.h"
#include "lib/base/text.h"
#include "lib/policy/policy.h"

static int ask(const struct box *box, struct published_port port, json_t **reply, struct error *err)
{
    return control_call(
        box,
        json_pack("{s:s, s:i, s:i}", "op", "publish", "host_port", port.host, "box_port", port.box),
        reply, err);
}

static int publish(struct call *call, struct error *err)
{
    const struct published_port *port = call->flags;
    const struct strlist box = { call->operands.items, call->operands.count - 1 };
    TRY(cli_find_networked_box(call, &box, err));
    AUTO_JSON *reply = NULL;
    int result = ask(&call->box, *port, &reply, err);
    bool is_unavailable = result == -EADDRINUSE || result == -EACCES;
    if (is_unavailable && strchr(call->operands.items[box.count], ':'))
        return fail_advising(err, "`cordon port %s 0:%u` takes a free port", call->box.name,
                             port->box);
    TRY(is_unavailable ? ask(&call->box, (struct published_port){ 0, port->box }, &reply, err)
                       : result);
    if (call->json)
        return json_print(reply, err);
    printf("127.0.0.1:%" JSON_INTEGER_FORMAT "\n", json_int_at(reply, "host_port"));
    return 0;
}

static int read_port(struct call *call, struct error *err)
{
    struct published_port *port = call->flags;
    const char *text = call->operands.items[call->operands.count - 1];
    if (parse_published(text, &port->host, &port->box) < 0)
        return fail(err, -EINVAL, "'%.80s' is not [HOSTPORT:]BOXPORT, such as 3000 or 8080:3000",
                    text);
    return 0;
}

int verb_port(char **argv)
{
    struct published_port port = { 0 };
    struct call call = { publish, NEEDS_STATE, &port, read_port };
    const struct usage usage = {
        .synopsis = "cordon port [BOX] [HOSTPORT:]BOXPORT",
        .summary =
            "Publish a port of a running box on 127.0.0.1 until it stops, and print the address. "
            "HOSTPORT is BOXPORT if that is free, or else any free port.",
        .groups = { { json_option, &call.json } },
        .min_operands = 1,
        .max_operands = 2,
    };
    return call_perform(&call, &usage, argv);
}
