# shellcheck shell=bash
# Puts other people's test suites, with all that they need to run offline, in .tools/suites/.
# Each fetch_NAME runs in an empty scratch folder, and leaves the suite there as "project".

RUST_VERSION=1.88

# Debian's Python of that version, with its tests where the processes that they start look for them.
fetch_cpython() {
    local package
    apt-cache show "libpython$1-testsuite" >/dev/null 2>&1 || as_root apt-get update -qq
    apt-get download -qq -o APT::Sandbox::User="$(id -un)" \
        "python$1-minimal" "libpython$1"-{minimal,stdlib,testsuite}
    for package in *.deb; do dpkg-deb -x "$package" project; done
    rm -f "project/usr/lib/python$1/sitecustomize.py"
    ln -s "python$1" project/usr/bin/python3
    project/usr/bin/python3 -m compileall -q -x '/tests?/' "project/usr/lib/python$1"
}

fetch_jansson() {
    private_apt "$PWD" deb-src "$(debian_release)" update
    private_apt "$PWD" deb-src "$(debian_release)" source --download-only "jansson=$1"
    tar -xf jansson_*.orig.tar.*z* --one-top-level=project --strip-components=1
}

fetch_click() {
    /usr/bin/python3 -m pip download -q --no-deps --no-binary click "click==$1"
    tar -xf click-*.tar.gz --one-top-level=project --strip-components=1
}

fetch_send() {
    local PATH=$TOOLS/node/bin:$PATH
    npm pack --silent "@fastify/send@$1" >/dev/null
    tar -xf fastify-send-*.tgz --one-top-level=project --strip-components=1
    cd project || return
    # Its tests need two of its tools for development. The date pins what those depend on.
    npm pkg delete --silent devDependencies
    npm install --silent --no-audit --no-fund --ignore-scripts --before 2025-07-01 after supertest@6
}

fetch_afero() {
    local PATH=$TOOLS/go/bin:$PATH
    local -x GOMODCACHE=$PWD/modules GOFLAGS=-modcacherw
    go mod download "github.com/spf13/afero@v$1"
    cp -r --no-preserve=mode "modules/github.com/spf13/afero@v$1" project
    go -C project mod vendor
}

fetch_tempfile() {
    local PATH=$TOOLS/rust/bin:$PATH
    cargo init -q --vcs none --name fetcher fetcher
    (cd fetcher && cargo add -q "tempfile@=$1" && cargo vendor -q >/dev/null)
    mv fetcher/vendor/tempfile project
    mkdir project/.cargo
    (cd project && cargo vendor --locked >../config.toml)
    mv config.toml project/.cargo/
}

fetch_commons_cli() {
    local artifact
    for artifact in "commons-cli:commons-cli:$1:jar:"{sources,test-sources} \
        org.junit.platform:junit-platform-console-standalone:1.10.2; do
        mvn -q -B dependency:copy -Dartifact="$artifact" -DoutputDirectory=. -Dmdep.stripVersion
    done
    mkdir -p project/src/{main/java,test/resources}
    (cd project/src/main/java && jar -xf ../../../../commons-cli-sources.jar)
    (cd project/src/test/resources && jar -xf ../../../../commons-cli-test-sources.jar)
    mv junit-platform-console-standalone.jar project/junit.jar
}

# provide_suite NAME VERSION
provide_suite() {
    local TOOLS scratch
    TOOLS=$(realpath .tools)
    [ "$(cat "$TOOLS/suites/$1.version" 2>/dev/null)" != "$2" ] || return 0
    say "fetching the suite $1 $2"
    scratch=$(mktemp -d)
    (
        cd "$scratch" || exit
        "fetch_$1" "$2" >&2
    )
    mkdir -p "$TOOLS/suites"
    rm -rf "$TOOLS/suites/$1"
    chmod -R a+rX "$scratch/project"
    mv "$scratch/project" "$TOOLS/suites/$1"
    echo "$2" >"$TOOLS/suites/$1.version"
    rm -rf "$scratch"
}

provide_quick_suites() {
    local python
    python=$(realpath /usr/bin/python3)
    if have apt-get; then provide_suite cpython "${python##*python}"; fi
    provide_suite click 8.1.7
    provide_suite send 4.1.0
}

provide_all_suites() {
    have micromamba || die "Go and Rust come from conda-forge: install micromamba"
    provide_go
    [ -x .tools/rust/bin/cargo ] || from_conda rust "rust=$RUST_VERSION"
    provide_quick_suites
    provide_suite jansson 2.14-2
    provide_suite afero 1.14.0
    provide_suite tempfile 3.20.0
    provide_suite commons_cli 1.6.0
}
