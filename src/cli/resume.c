/* `cordon resume`: starting a stopped box again, in its agent's last conversation. */
#include "cli/call.h"
#include "cli/run.h"
#include "cli/verbs.h"
#include "host/agents/agent.h"
#include "host/config/policy_sources.h"
#include "host/control/console.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#define MESSAGE_MARK "${message}"

struct resume_flags {
    const char *message;
    bool detach;
    struct strlist publish;
    bool no_publish;
    bool no_project_policy;
};

static const struct option_spec options[] = {
    { "message", OPTION_TEXT, offsetof(struct resume_flags, message), "TEXT",
      "say this to the agent", 'm' },
    { "detach", OPTION_FLAG, offsetof(struct resume_flags, detach), NULL,
      "run in the background, and print the name", 'd' },
    { "publish", OPTION_LIST, offsetof(struct resume_flags, publish), "HOSTPORT:BOXPORT",
      "on the host's 127.0.0.1; 0 for a free port" },
    { "no-publish", OPTION_FLAG, offsetof(struct resume_flags, no_publish), NULL,
      "leave out the policy's ports" },
    { "no-project-policy", OPTION_FLAG, offsetof(struct resume_flags, no_project_policy), NULL,
      "pass over a .cordon.yaml that was never trusted" },
    { 0 },
};

static void flags_free(struct resume_flags *flags)
{
    strlist_free(&flags->publish);
}

/* A box from an earlier release has no resume line, but its agent's profile now has one. */
static int load_resume_lines(const struct call *call, struct policy *lines, struct error *err)
{
    TRY(policy_load(&call->box, lines, err));
    const struct strlist *programs = &lines->agent.programs.keys;
    for (size_t i = programs->count; lines->agent.resume.count == 0 && i-- > 0;) {
        AUTO(policy_free) struct policy profile = { 0 };
        if (load_agent_profile(&call->state, programs->items[i], &profile)) {
            policy_free(lines);
            *lines = profile;
            profile = (struct policy){ 0 };
            break;
        }
    }
    return 0;
}

/* The message stays inside one word, and is never searched for marks itself. */
static int fill_in_message(const struct call *call, const struct strlist *line, const char *key,
                           struct strlist *argv, struct error *err)
{
    const struct resume_flags *flags = call->flags;
    bool has_mark = false;
    for (size_t i = 0; i < line->count; i++) {
        const char *word = line->items[i], *mark = strstr(word, MESSAGE_MARK);
        has_mark |= mark != NULL;
        if (mark)
            strlist_addf(argv, "%.*s%s%s", (int)(mark - word), word, flags->message,
                         mark + strlen(MESSAGE_MARK));
        else
            strlist_add(argv, word);
    }
    if (!has_mark)
        return fail(err, -EINVAL,
                    "box %s has no agent that takes --message: that needs a profile, such as "
                    "claude, with " MESSAGE_MARK " in agent.resume.%s",
                    call->box.name, key);
    return argv->failed ? fail_memory(err) : 0;
}

/* With a message and nobody at the terminal, the agent must end once it has answered. */
static int choose_command(const struct call *call, const struct agent_setup *agent,
                          struct strlist *argv, struct error *err)
{
    const struct resume_flags *flags = call->flags;
    if (flags->message && (flags->detach || !console_owns_terminal()))
        return fill_in_message(call, &agent->resume_headless, "headless", argv, err);
    if (flags->message)
        return fill_in_message(call, &agent->resume_message, "message", argv, err);
    if (agent->resume.count == 0)
        say("box %s has no agent's conversation to resume, so it starts as with `cordon run --name "
            "%s`",
            call->box.name, call->box.name);
    else if (!flags->detach && !console_owns_terminal())
        say("there is no terminal for the agent; --message TEXT gives it a task without one");
    return strlist_add_all(argv, agent->resume.items) < 0 ? fail_memory(err) : 0;
}

static int resume(struct call *call, struct error *err)
{
    const struct resume_flags *flags = call->flags;
    const struct box *box = &call->box;
    TRY(cli_find_box(&call->state, &call->operands, &call->box, err));
    if (box_is_running(box))
        return fail(err, -EBUSY,
                    "box %s is still running; `cordon attach %s` joins it, and `cordon stop %s` "
                    "stops it",
                    box->name, box->name, box->name);
    AUTO(policy_free) struct policy lines = { 0 };
    AUTO_STRLIST struct strlist argv = { 0 };
    TRY(load_resume_lines(call, &lines, err));
    TRY(choose_command(call, &lines.agent, &argv, err));
    AUTO_FREE char *folder = NULL;
    TRY(agent_last_folder(box, &folder, err));
    return run_again(&(struct restart){ box, argv.items, folder, flags->detach, !flags->message,
                                        &flags->publish, flags->no_publish,
                                        flags->no_project_policy, call->json });
}

static int check_message(struct call *call, struct error *err)
{
    const char *message = ((const struct resume_flags *)call->flags)->message;
    if (message && !message[strspn(message, " \t\r\n")])
        return fail(err, -EINVAL, "--message is empty; give it some text, or leave it out");
    return 0;
}

int verb_resume(char **argv)
{
    AUTO(flags_free) struct resume_flags flags = { 0 };
    struct call call = { resume, NEEDS_STATE, &flags, check_message, EXIT_CORDON_FAILED };
    const struct usage usage = {
        .synopsis = "cordon resume [BOX] [--message TEXT] [--detach] [OPTIONS]",
        .summary = "Start a stopped box again, in its agent's last conversation. With --message "
                   "and no terminal, or with --detach too, the agent answers and ends.",
        .groups = { { options, &flags }, { json_option, &call.json } },
        .max_operands = 1,
    };
    return call_perform(&call, &usage, argv);
}
