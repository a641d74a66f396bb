# shellcheck shell=bash
# Finds a runsc that is new enough, or fetches Debian's into the build folder.

RUNSC_OLDEST=20240729

runsc_is_good() {
    local date
    [ -x "$1" ] || return 1
    date=$(grep -Eom1 '20[0-9]{6}' <<<"$("$1" --version 2>/dev/null)") || return 1
    [ "$date" -ge "$RUNSC_OLDEST" ]
}

# Unpacks the package that the given apt command offers.
runsc_unpack() {
    local work=$1
    shift
    rm -rf "$work"/runsc_*.deb "$work/unpacked"
    (cd "$work" && "$@" download runsc 2>>log && dpkg-deb -x runsc_*.deb unpacked) &&
        runsc_is_good "$work/unpacked/usr/bin/runsc"
}

runsc_from_suite() {
    local work=$1 apt=(private_apt "$1" deb "$2")
    "${apt[@]}" update >>"$work/log" 2>&1 && runsc_unpack "$work" "${apt[@]}"
}

runsc_fetch() {
    local work=$1
    runsc_from_suite "$work" "$(debian_release)-backports" ||
        runsc_from_suite "$work" "$(debian_release)" || runsc_unpack "$work" apt-get -qq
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
