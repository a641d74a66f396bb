/* Grades a mount of a host path. Only the path's text is used, because the scanned file may be
 * meant for another machine. */
#include "confined/scan/workload.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fnmatch.h>
#include <stdio.h>

/* A relative path that goes up this many folders is assumed to reach the root. */
#define LEVELS_TO_ROOT 4

enum risk {
    HOLDS_SOCKET = 1,
    SYSTEM = 2,    /* writing there leads to running code on the host */
    SENSITIVE = 4, /* reading there gives credentials */
};

/* The first row that matches decides. A pattern that ends in "**" also matches all paths below. */
static const struct {
    const char *patterns;
    unsigned risks;
} known_paths[] = {
    { "/dev/null /dev/log /dev/zero /dev/random /dev/urandom /dev/shm**", 0 },
    { "/", HOLDS_SOCKET | SYSTEM | SENSITIVE },
    { "/run /run/docker /run/containerd /run/podman /run/crio /run/buildkit /run/k3s "
      "/run/k3s/containerd /run/user /run/user/* /run/user/*/podman ~/.docker/run "
      "~/.docker/desktop ~/.colima ~/.colima/*",
      HOLDS_SOCKET | SYSTEM },
    { "/etc /etc/shadow /etc/ssh** /etc/kubernetes** /etc/ssl/private** /proc /var /var/lib "
      "/var/lib/docker** /var/lib/containerd** /var/lib/containers** /var/lib/kubelet** "
      "/var/lib/etcd** /home /Users ~ ~/.ssh** ~/.aws** ~/.azure** ~/.kube** ~/.docker** "
      "~/.gnupg** ~/.config ~/.config/gcloud** ~/.config/gh** ~/.netrc ~/.git-credentials ~/.npmrc",
      SYSTEM | SENSITIVE },
    { "/etc** /usr** /bin** /sbin** /lib** /lib32** /lib64** /boot** /dev** /proc** /sys** /opt "
      "/var/log /var/spool** /run/systemd** /run/dbus** ~/.bashrc ~/.bash_profile ~/.profile "
      "~/.zshrc ~/.gitconfig ~/.local ~/.local/bin** ~/.config/systemd** ~/.config/autostart**",
      SYSTEM },
};

/* Other names for the same place. */
static const char *const aliases[][2] = {
    { "/var/run", "/run" }, { "/root", "~" }, { "/home/*", "~" },
    { "/Users/*", "~" },    { "~?*", "~" },
};

/* Removes ".", ".." and empty parts from PATH. The result starts with /, ~ or a dot. */
static void normalise(struct scan *scan, const char *path, struct buf *out)
{
    if (path[0] == '~')
        buf_add_text(out, scan_split(scan, &path, "/"));
    else if (path[0] != '/')
        buf_add_text(out, ".");
    for (size_t climbed = 0; path;) {
        const char *part = scan_split(scan, &path, "/");
        const char *text = buf_text(out);
        char *slash = out->len ? memrchr(out->data, '/', out->len) : NULL;
        if (!text_equal(part, "..")) {
            if (part[0] && !text_equal(part, "."))
                buf_printf(out, "/%s", part);
        } else if (slash) {
            out->len = slash - text;
            *slash = '\0';
        } else if (text[0] == '~' || ++climbed >= LEVELS_TO_ROOT) {
            bool was_home = text[0] == '~';
            buf_reset(out);
            buf_add_text(out, was_home ? "/home" : "");
        }
    }
    if (out->len == 0)
        buf_add_text(out, "/");
}

static const char *without_alias(struct scan *scan, const char *path)
{
    for (size_t i = 0; i < COUNT(aliases); i++) {
        if (fnmatch(aliases[i][0], path, FNM_PATHNAME | FNM_LEADING_DIR) != 0)
            continue;
        for (const char *slash = aliases[i][0]; (slash = strchr(slash, '/')); slash++)
            path = strchrnul(path, '/') + 1;
        return scan_format(scan, "%s%s", aliases[i][1], strchrnul(path, '/'));
    }
    return path;
}

static bool matches_any(const char *path, const char *patterns)
{
    for (size_t len; *patterns; patterns += len + (patterns[len] == ' ')) {
        char pattern[64];
        len = strcspn(patterns, " ");
        bool subtree = len > 2 && patterns[len - 2] == '*';
        snprintf(pattern, sizeof pattern, "%.*s", (int)len - (subtree ? 2 : 0), patterns);
        if (fnmatch(pattern, path, FNM_PATHNAME | (subtree ? FNM_LEADING_DIR : 0)) == 0)
            return true;
    }
    return false;
}

static bool names_engine_socket(const char *path)
{
    return text_ends_with(path, "docker_engine") ||
           word_among(path_name(path),
                      "docker.sock docker.sock.raw docker.raw.sock docker-host.sock "
                      "podman.sock containerd.sock crio.sock cri-dockerd.sock dockershim.sock "
                      "buildkitd.sock libvirt-sock unix.socket");
}

static unsigned risks_of(struct scan *scan, const char *source)
{
    AUTO_BUF struct buf plain = { 0 };
    normalise(scan, source, &plain);
    if (plain.failed)
        scan_out_of_memory(scan);
    const char *path = without_alias(scan, buf_text(&plain));
    if (names_engine_socket(path))
        return HOLDS_SOCKET;
    for (size_t i = 0; i < COUNT(known_paths); i++)
        if (matches_any(path, known_paths[i].patterns))
            return known_paths[i].risks;
    return 0;
}

void workload_bind(struct workload *workload, const struct node *source, const char *target,
                   bool writable)
{
    if (workload->scan->err.code || !scan_spend(workload->scan, 100 + strlen(source->text)))
        return;
    unsigned risks = risks_of(workload->scan, source->text);
    bool is_masked = text_equal(source->text, "/dev/null");
    if ((risks & HOLDS_SOCKET) || (names_engine_socket(target) && !is_masked))
        workload_flag(workload, RULE_ENGINE_SOCKET, source, source->text);
    if (writable)
        workload_flag(workload,
                      risks & SYSTEM ? RULE_SYSTEM_BIND_WRITABLE : RULE_HOST_BIND_WRITABLE, source,
                      source->text);
    else if (risks & SENSITIVE)
        workload_flag(workload, RULE_HOST_BIND_SENSITIVE, source, source->text);
}
