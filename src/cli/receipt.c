/* `cordon receipt`: issuing and verifying receipts. */
#include "host/audit/receipt.h"

#include "cli/call.h"
#include "cli/reviewing.h"
#include "cli/verbs.h"
#include "host/apply/journal.h"
#include "lib/base/fd.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/confine/identity.h"

#define RECEIPT_MAX (64 * MIB)
#define KEY_FILE_MAX KIB

static const struct option_spec json_options[] = {
    { "json", OPTION_FLAG, 0, NULL, "print JSON, on one line" },
    { 0 },
};

static const struct option_spec key_options[] = {
    { "key", OPTION_TEXT, 0, "PUBLIC_KEY",
      "what `cordon receipt key` printed, or a file that holds it" },
    { 0 },
};

static int take_digest(const struct state *state, const struct box *box, struct digest *digest,
                       struct error *err)
{
    AUTO(box_pause_end) struct box_pause pause = BOX_PAUSE_INIT;
    size_t files;
    TRY(box_pause(box, &pause, err));
    TRY(journal_recover(state, box, err));
    return review_digest(state, box, digest, &files, err);
}

static int issue(struct call *call, struct error *err)
{
    bool has_box = call->box.fd >= 0;
    struct digest digest;
    if (has_box)
        TRY(take_digest(&call->state, &call->box, &digest, err));
    AUTO_JSON *receipt = NULL;
    TRY(memory_protect(err));
    TRY(receipt_issue(&call->state, &call->owner, has_box ? digest.text : NULL, &receipt, err));
    return cli_print_json(receipt, call->json ? JSON_COMPACT : JSON_INDENT(2), err);
}

static int print_key(struct call *call, struct error *err)
{
    struct receipt_key key;
    TRY(receipt_own_key(&call->state, &key, err));
    AUTO_JSON *report = json_pack("{s:s, s:s}", "algorithm", "ed25519", "key", key.hex);
    if (call->json)
        return json_print(report, err);
    puts(key.hex);
    return 0;
}

static int read_text(const char *path, struct buf *text, struct error *err)
{
    int result =
        text_equal(path, "-") ? fd_read_all(STDIN_FILENO, text) : file_read(AT_FDCWD, path, text);
    if (result == 0)
        result = text_decode(text);
    return result < 0 ? fail(err, result, "cannot read %s: %m", path) : 0;
}

static int read_key(const char *given, struct receipt_key *key, struct error *err)
{
    if (!given)
        return fail(err, -EINVAL,
                    "give the signer's key with --key; the key that a receipt names "
                    "proves nothing, as anyone can sign one");
    AUTO_BUF struct buf text = { .limit = KEY_FILE_MAX };
    if (receipt_key_parse(given, key) == 0 ||
        (read_text(given, &text, NULL) == 0 && receipt_key_parse(buf_text(&text), key) == 0))
        return 0;
    return fail(err, -EINVAL,
                "--key takes the 64 hexadecimal digits that `cordon receipt key` "
                "prints, or a file that holds them");
}

static void print_fact(const char *label, const json_t *object, const char *key)
{
    const char *text = json_text_at(object, key) ?: "none";
    AUTO_BUF struct buf shown = { 0 };
    text_escape(&shown, text, strlen(text), ESCAPE_LINE);
    printf("  %-10s %s\n", label, buf_text(&shown));
}

static void print_facts(const json_t *receipt)
{
    const json_t *audit = json_object_get(receipt, "audit");
    printf("The receipt verifies.\n");
    print_fact("box", json_object_get(receipt, "box"), "name");
    print_fact("issued", receipt, "issued");
    print_fact("tier", receipt, "tier");
    if (json_object_get(receipt, "remote"))
        print_fact("ran on", json_object_get(receipt, "remote"), "node");
    print_fact("diff", json_object_get(receipt, "diff"), "digest");
    print_fact("log head", audit, "head");
    printf("  %-10s %zu\n", "decisions", json_array_size(json_object_get(receipt, "approvals")));
    const json_t *usage = json_object_get(receipt, "usage");
    if (json_int_at(usage, "requests") > 0)
        printf("  %-10s %" JSON_INTEGER_FORMAT " in, %" JSON_INTEGER_FORMAT " out\n", "tokens",
               json_int_at(usage, "input_tokens"), json_int_at(usage, "output_tokens"));
    if (!json_true_at(audit, "closed"))
        printf("Its log was not closed: the box was still running, or had been killed.\n");
}

static int verify(struct call *call, struct error *err)
{
    const char *const *given_key = call->flags;
    const char *path = call->operands.items[0];
    struct receipt_key key;
    AUTO_BUF struct buf text = { .limit = RECEIPT_MAX };
    if (read_key(*given_key, &key, err) < 0 || read_text(path, &text, err) < 0)
        return say_error(err, EXIT_USAGE);
    AUTO_JSON *receipt = NULL;
    int result = receipt_verify(buf_text(&text), text.len, &key, &receipt, err);
    if (result < 0)
        fail_within(err, "%s does not verify", path);
    AUTO_JSON *report = json_pack("{s:b, s:o, s:O?}", "valid", result == 0, "error",
                                  json_lossy(result < 0 ? err->text : NULL), "receipt", receipt);
    if (call->json)
        TRY(json_print(report, err));
    else if (result == 0)
        print_facts(receipt);
    return result;
}

static const struct form {
    const char *word; /* NULL for the last, which takes a box */
    int (*run)(struct call *call, struct error *err);
    enum needs needs;
    const struct option_spec *options;
    size_t min_operands;
    size_t max_operands;
    const char *synopsis;
    const char *summary;
} forms[] = {
    { "key", print_key, NEEDS_KEYS, NULL, 0, 0, "cordon receipt key",
      "Print the public key that verifies your receipts." },
    { "verify", verify, NEEDS_NOTHING, key_options, 1, 1,
      "cordon receipt verify FILE --key PUBLIC_KEY",
      "Check a receipt's signature. This needs nothing but the file and the key." },
    { NULL, issue, NEEDS_LOG, NULL, 0, 1,
      "cordon receipt [BOX]\n       cordon receipt key\n"
      "       cordon receipt verify FILE --key PUBLIC_KEY",
      "Print a signed statement of a box's policy, tier, approvals, tokens, log and diff." },
};

int verb_receipt(char **argv)
{
    const struct form *form = forms;
    while (form->word && !(argv[1] && text_equal(argv[1], form->word)))
        form++;
    const char *key = NULL;
    struct call call = { form->run, form->needs, &key };
    const struct usage usage = {
        .synopsis = form->synopsis,
        .summary = form->summary,
        .groups = { { json_options, &call.json }, { form->options, &key } },
        .min_operands = form->min_operands,
        .max_operands = form->max_operands,
    };
    return call_perform(&call, &usage, form->word ? argv + 1 : argv);
}
