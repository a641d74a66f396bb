/* SARIF 2.1.0, with the properties that GitHub's code scanning ranks by. */
#include "confined/scan/report.h"
#include "confined/scan/rules.h"
#include "lib/base/text.h"

#include <ctype.h>

#define SCHEMA \
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

static const struct {
    const char *level;
    const char *rank;
} severities[] = {
    [SEVERITY_CRITICAL] = { "error", "9.5" },
    [SEVERITY_HIGH] = { "error", "8.0" },
    [SEVERITY_MEDIUM] = { "warning", "5.5" },
    [SEVERITY_LOW] = { "note", "2.0" },
};

static json_t *describe_rules(void)
{
    AUTO_JSON *rules = json_array();
    for (enum rule_id id = 0; id < RULE_COUNT; id++) {
        const struct rule *rule = &scan_rules[id];
        if (id > 0 && text_equal(rule->name, scan_rules[id - 1].name))
            continue;
        json_t *entry =
            json_pack("{ss s{ss} s{ss} s{ss} s{ss s[s]}}", "id", rule->name, "shortDescription",
                      "text", rule->summary, "help", "text", rule->fixes[0], "defaultConfiguration",
                      "level", severities[rule->severity].level, "properties", "security-severity",
                      severities[rule->severity].rank, "tags", "security");
        if (json_array_append_new(rules, entry) < 0)
            return NULL;
    }
    return json_incref(rules);
}

static json_t *uri_of(const char *path)
{
    AUTO_BUF struct buf uri = { 0 };
    buf_add_text(&uri, path[0] == '/' ? "file://" : "");
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        buf_printf(&uri, isalnum(*at) || strchr("/-._~", *at) ? "%c" : "%%%02X", *at);
    return uri.failed ? NULL : json_string(buf_text(&uri));
}

/* In a message, braces stand for arguments and square brackets for links. */
static json_t *message_of(const json_t *finding)
{
    AUTO_FREE char *plain =
        text_format("%s: %s. %s", json_text_at(finding, "workload"),
                    json_text_at(finding, "message"), json_text_at(finding, "fix"));
    AUTO_BUF struct buf text = { 0 };
    for (const char *at = plain; at && *at; at++) {
        if (strchr("{}", *at))
            buf_add(&text, at, 1);
        else if (*at == '(' && at > plain && at[-1] == ']')
            buf_add_text(&text, " ");
        buf_add(&text, at, 1);
    }
    return plain && !text.failed ? json_pack("{ss}", "text", buf_text(&text)) : NULL;
}

static json_t *describe_result(const json_t *finding)
{
    enum severity severity = SEVERITY_CRITICAL;
    while (severity < SEVERITY_LOW &&
           !text_equal(severity_name(severity), json_text_at(finding, "severity")))
        severity++;
    return json_pack(
        "{ss ss so s[{s{s{so} s{si}} s[{ss}]}] s{ss}}", "ruleId", json_text_at(finding, "rule"),
        "level", severities[severity].level, "message", message_of(finding), "locations",
        "physicalLocation", "artifactLocation", "uri", uri_of(json_text_at(finding, "file")),
        "region", "startLine", report_number(finding, "line"), "logicalLocations", "name",
        json_text_at(finding, "workload"), "properties", "severity", severity_name(severity));
}

json_t *report_sarif(const json_t *report)
{
    const json_t *findings = json_object_get(report, "findings");
    AUTO_JSON *results = json_array();
    for (size_t i = 0; i < json_array_size(findings); i++)
        if (json_array_append_new(results, describe_result(json_array_get(findings, i))) < 0)
            return NULL;
    return json_pack("{ss ss s[{s{s{ss ss so}} sO s{si ss}}]}", "$schema", SCHEMA, "version",
                     "2.1.0", "runs", "tool", "driver", "name", "cordon", "version", CORDON_VERSION,
                     "rules", describe_rules(), "results", results, "properties", "score",
                     report_number(report, "score"), "grade", json_text_at(report, "grade"));
}
