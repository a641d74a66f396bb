# shellcheck shell=bash
# Finds a runsc that is new enough, or fetches Debian's into the build folder.

RUNSC_OLDEST=20240729

runsc_is_good() {
    local date
    [ -x "$1" ] || return 1
    date=$(grep -Eom1 '20[0-9]{6}' <<<"$("$1" --version 2>/dev/null)") || return 1
    [ "$date" -ge "$RUNSC_OLDEST" ]
}

# Unpacks the package that apt, with the given options, offers.
runsc_unpack() {
    local work=$1
    shift
    rm -rf "$work"/runsc_*.deb "$work/unpacked"
    (cd "$work" && apt-get -qq "$@" download runsc 2>>log && dpkg-deb -x runsc_*.deb unpacked) &&
        runsc_is_good "$work/unpacked/usr/bin/runsc"
}

# The sources and lists are private, so the machine's own apt set-up is left as it is.
runsc_from_suite() {
    local work=$1 mirror=$2 suite=$3
    local private=(-o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/none"
        -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache")
    mkdir -p "$work"/{none,lists/partial,cache/archives/partial}
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" \
        >"$work/sources.list"
    apt-get -qq "${private[@]}" update >>"$work/log" 2>&1 && runsc_unpack "$work" "${private[@]}"
}

runsc_fetch() {
    local work=$1 codename mirror
    codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    # shellcheck disable=SC2016 # apt's own variable
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $codename" |
        sed -n 1p)
    [ -n "$mirror" ] || return 1
    runsc_from_suite "$work" "$mirror" "$codename-backports" ||
        runsc_from_suite "$work" "$mirror" "$codename" || runsc_unpack "$work"
}

runsc_provide() {
    local candidate work
    for candidate in build/runsc /usr/local/bin/runsc /usr/bin/runsc; do
        if runsc_is_good "$candidate"; then return; fi
    done
    work=$(mktemp -d)
    if have apt-get && runsc_fetch "$work"; then
        install -m 755 "$work/unpacked/usr/bin/runsc" build/runsc
        cp "$work/unpacked/usr/share/doc/runsc/copyright" build/runsc.copyright
    else
        cat "$work/log" >&2 2>/dev/null || true
        say "found no runsc of $RUNSC_OLDEST or newer. Install gVisor's runsc as" \
            "/usr/local/bin/runsc; until then only --tier process works."
    fi
    rm -rf "$work"
}
