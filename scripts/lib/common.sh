# shellcheck shell=bash
# Shared by the scripts, each of which starts by changing to the checkout's root.

# What is built must be usable by every user of the machine.
umask 022

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

die() {
    say "$@"
    exit 1
}

have() { command -v "$1" >/dev/null; }

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        die "this needs root, and there is no sudo; as root, run: $*"
    fi
}

# Prints the packages in the given lists, which are files under scripts/packages/.
packages_in() { (cd scripts/packages && sed 's/#.*//' "$@" | xargs -n 1); }

install_packages() {
    local wanted installed missing
    wanted=$(packages_in "$@" | sort -u)
    if ! have apt-get || ! have dpkg-query; then
        say "this is not Debian or a relative. If the build fails, install your distribution's" \
            "equivalents of: $(xargs <<<"$wanted")"
        return
    fi
    # shellcheck disable=SC2086 # one word for each package
    installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' $wanted 2>/dev/null |
        sed -n 's/^installed //p' | sort -u) || true
    mapfile -t missing < <(comm -23 <(echo "$wanted") <(echo "$installed"))
    [ "${#missing[@]}" -gt 0 ] || return 0
    say "installing ${missing[*]}"
    as_root apt-get update -qq >&2 || say "apt-get update failed; trying the lists at hand"
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

debian_release() { sed -n 's/^VERSION_CODENAME=//p' /etc/os-release; }

# private_apt FOLDER deb|deb-src SUITE APT_ARG...: apt-get on one suite of the machine's own mirror.
# The sources and lists lie in FOLDER, so the machine's apt set-up is left as it is.
private_apt() {
    local work=$1 mirror
    # shellcheck disable=SC2016 # apt's own variable
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' \
        "Release: $(debian_release)" | sed -n 1p)
    [ -n "$mirror" ] || return 1
    mkdir -p "$work"/{none,lists/partial,cache/archives/partial}
    echo "$2 [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $3 main" \
        >"$work/sources.list"
    apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/none" \
        -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" \
        -o "APT::Sandbox::User=$(id -un)" "${@:4}"
}

# build FOLDER [TARGET] [MESON_OPTION...]: quiet unless it fails.
build() {
    local folder=$1 target=all output
    shift
    if [[ "${1:--}" != -* ]]; then
        target=$1
        shift
    fi
    if [ ! -f "$folder/build.ninja" ]; then
        output=$(meson setup "$folder" "$@" 2>&1) || die "$output"
    fi
    output=$(ninja -C "$folder" "$target" 2>&1) || die "$output"
}
