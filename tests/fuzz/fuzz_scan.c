#include "fuzz.h"

#include "confined/scan/formats.h"
#include "confined/scan/report.h"

/* Every file that the input names holds what follows the input's first NUL. */
static struct seed named_file;

static int load(const char *path, struct buf *out)
{
    return named_file.len > 0 ? buf_add(out, named_file.bytes, named_file.len) : -ENOENT;
}

static int scan_as(const char *file, const char *bytes, size_t len, struct buf *result)
{
    size_t own = strnlen(bytes, len), rest = MIN(own + 1, len);
    named_file = (struct seed){ bytes + rest, len - rest };
    AUTO(scan_free) struct scan scan = { .load = load };
    TRY(explained(scan_bytes(&scan, file, bytes, own, NAMED_BY_USER), &scan.err));
    TRY(explained(scan_finish(&scan), &scan.err));
    AUTO_JSON *report = report_build(&scan);
    if (!report)
        return -ENOMEM;
    REQUIRE(report_number(report, "score") >= 0 && report_number(report, "score") <= 100);
    AUTO_JSON *sarif = report_sarif(report);
    EXPECT(sarif);
    return json_append_to(result, report);
}

static int compose(const char *bytes, size_t len, struct buf *result)
{
    return scan_as("compose.yaml", bytes, len, result);
}

static int devcontainer(const char *bytes, size_t len, struct buf *result)
{
    return scan_as("devcontainer.json", bytes, len, result);
}

static int dockerfile(const char *bytes, size_t len, struct buf *result)
{
    return scan_as("Dockerfile", bytes, len, result);
}

static int by_content(const char *bytes, size_t len, struct buf *result)
{
    return scan_as("file", bytes, len, result);
}

const struct fuzz_target fuzz_targets[] = {
    { "scan-compose",
      compose,
      {
          SEED("x: &a {privileged: true, cap_add: [ALL]}\nservices:\n  a:\n    <<: [*a]\n"
               "    extends: b\n    volumes: ['${D:-/etc}/../run:/r:ro', {type: bind, source: "
               "~/x}]\n"
               "  b: {image: x, user: !reset null, environment: [A_KEY=$B], networks: [n]}\n"
               "networks: {n: {internal: true}}\n\0D=/var\nB='c'\n"),
          SEED("include: [b.yaml]\nservices: {a: {extends: {file: b.yaml, service: b}}}\n"
               "\0services: {b: {image: x, pid: host, security_opt: ['seccomp=unconfined']}}\n"),
      } },
    { "scan-kubernetes",
      by_content,
      {
          SEED(
              "apiVersion: v1\nkind: Pod\nspec:\n  hostPID: true\n  containers:\n"
              "  - {name: c, volumeMounts: [{name: v}], securityContext: {runAsUser: 0}}\n"
              "  volumes: [{name: v, hostPath: {path: /}}]\n---\napiVersion: networking.k8s.io/v1\n"
              "kind: NetworkPolicy\nspec: {podSelector: {matchLabels: {a: b}}, egress: [{to: "
              "[]}]}\n"),
      } },
    { "scan-devcontainer",
      devcontainer,
      {
          SEED("{ // a\n\"image\": \"x\\u00e9\", /* b */ \"runArgs\": [\"-v\", "
               "\"${localEnv:HOME}:/h\",],"
               "\"mounts\": [\"src=/a,dst=/b,ro\"], \"initializeCommand\": \"make\",}"),
          SEED("{\"dockerComposeFile\": \"c.yaml\", \"service\": \"a\"}\0services: {a: {image: "
               "x}}\n"),
      } },
    { "scan-dockerfile",
      dockerfile,
      {
          SEED("# escape=\\\nARG A=b\nFROM x AS y\nRUN <<E\nz\nE\nENV A_KEY='c' \\\n D=$A\n"
               "FROM y\nUSER ${A:-0}\n"),
      } },
    { "scan-inspect",
      by_content,
      {
          SEED("[{\"Name\": \"/a\", \"HostConfig\": {\"Binds\": [\"/:/h\"], \"Memory\": 1}, "
               "\"Mounts\": [{\"Type\": \"bind\", \"Source\": \"/a\", \"RW\": true}]}]"),
      } },
    { 0 },
};
