# shellcheck shell=bash
# Puts what the tests need, and Debian 12 lacks, under .tools/.

RUFF_VERSION=0.16.9
NODE_VERSION=24
WASMER_VERSION=7.0.1
GO_VERSION=1.24
NOMAD_VERSION=1.11
COMPOSE_VERSION=2.26
CURRENT_GIT_VERSION=2.55
GH_VERSION=2.102
GLAB_VERSION=1.91

from_conda() { micromamba create -y -q -p "$(realpath .tools)/$1" -c conda-forge "${@:2}" >&2; }

provide_ruff() {
    [ ! -x .tools/ruff/bin/ruff ] || return 0
    say "installing ruff"
    if have micromamba; then
        from_conda ruff "ruff=$RUFF_VERSION"
    else
        /usr/bin/python3 -m venv .tools/ruff
        .tools/ruff/bin/pip install -q "ruff==$RUFF_VERSION"
    fi
}

# provide_node [FOLDER VERSION]
provide_node() {
    local folder=${1:-node} version=${2:-$NODE_VERSION}
    [ ! -x ".tools/$folder/bin/node" ] || return 0
    say "installing Node.js $version"
    if have micromamba; then
        from_conda "$folder" "nodejs=$version"
    else
        have npm || install_packages npm
        npm install -g --silent --prefix ".tools/$folder" "node@$version" npm@10
    fi
}

# Node 20 ignores proxy variables, and Python 3.13 is strict about certificates.
provide_clients() {
    provide_node node20 20
    if [ ! -x .tools/python313/bin/python3.13 ] && [ ! -x /usr/bin/python3.13 ] && have micromamba; then
        say "installing Python 3.13"
        from_conda python313 python=3.13
    fi
}

# Git 2.52 is the first whose settings may name optional paths, and has a fault of its own there.
provide_git() {
    local version
    for version in 2.52 "$CURRENT_GIT_VERSION"; do
        if [ -x ".tools/git-$version/bin/git" ] || ! have micromamba; then continue; fi
        say "installing git $version"
        from_conda "git-$version" "git=$version"
    done
}

provide_go() {
    if [ -x .tools/go/bin/go ] || ! have micromamba; then return 0; fi
    say "installing Go"
    from_conda go "go-nocgo=$GO_VERSION"
}

provide_forge_clients() {
    if [ -x .tools/forges/bin/glab ] || ! have micromamba; then return 0; fi
    say "installing gh and glab"
    from_conda forges "gh=$GH_VERSION" "glab=$GLAB_VERSION"
}

provide_nomad() {
    [ ! -x .tools/nomad/bin/nomad ] || return 0
    have micromamba || die "Nomad comes from conda-forge: install micromamba, or put it at .tools/nomad/bin/nomad"
    say "installing Nomad"
    from_conda nomad "nomad=$NOMAD_VERSION"
}

# from_debian NAME PACKAGE...: unpacks them in .tools/NAME. Installing a server would start it.
from_debian() {
    local folder package
    folder=$(mktemp -d ".tools/$1.XXXXXX")
    chmod 755 "$folder"
    (cd "$folder" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "${@:2}")
    for package in "$folder"/*.deb; do
        dpkg-deb -x "$package" "$folder"
        rm "$package"
    done
    mv "$folder" ".tools/$1"
}

provide_servers() {
    if [ -d .tools/servers ] || ! have apt-get; then return; fi
    say "unpacking nginx and sshd"
    apt-cache show nginx >/dev/null 2>&1 || as_root apt-get update -qq >&2
    ! apt-cache show libwtmpdb0 >/dev/null 2>&1 || install_packages sshd
    from_debian servers nginx openssh-server
}

# Debian 13 has Docker's client and builder in packages of their own. Debian 12 has only the old Compose.
provide_docker() {
    local packages=(docker.io containerd runc tini)
    if [ ! -d .tools/docker ] && have apt-get; then
        say "unpacking Docker"
        apt-cache show docker.io >/dev/null 2>&1 || as_root apt-get update -qq >&2
        ! apt-cache show docker-cli 2>/dev/null | grep -q . || packages+=(docker-cli docker-buildx)
        from_debian docker "${packages[@]}"
    fi
    if [ -x .tools/compose/bin/docker-compose ] || ! have micromamba; then return 0; fi
    say "installing Docker Compose"
    from_conda compose "docker-compose=$COMPOSE_VERSION"
}

# What the tests' package mirror serves: PostgreSQL, and all that it needs.
provide_packages() {
    if [ -d .tools/packages ] || ! have apt-get; then return; fi
    say "downloading PostgreSQL's packages"
    local folder
    folder=$(realpath "$(mktemp -d .tools/packages.XXXXXX)")
    chmod 755 "$folder"
    apt-cache show postgresql >/dev/null 2>&1 || as_root apt-get update -qq >&2
    apt-get install -qq --download-only --no-install-recommends postgresql \
        -o Dir::State::status=/dev/null -o Dir::Cache::archives="$folder" -o Dir::Cache::pkgcache= \
        -o Dir::Cache::srcpkgcache= -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)" >&2
    mv "$folder" .tools/packages
}

# Beside Cordon, where it looks first.
provide_wasmer() {
    [ ! -x build/wasmer ] && [ ! -x /usr/local/bin/wasmer ] || return 0
    if ! have micromamba; then
        say "found no Wasmer; for --tier wasm, install version 7.0 as /usr/local/bin/wasmer"
        return
    fi
    mkdir -p .tools
    [ -x .tools/wasmer/bin/wasmer ] || from_conda wasmer "wasmer=$WASMER_VERSION"
    cp .tools/wasmer/bin/wasmer build/wasmer
}

# from_npm NAME WHAT: installs tests/NAME/package.json, with its versions, in .tools/NAME.
from_npm() {
    if cmp -s "tests/$1/package.json" ".tools/$1/installed.json"; then return; fi
    say "installing $2 from npm"
    mkdir -p ".tools/$1"
    cp "tests/$1/package.json" ".tools/$1/"
    (cd ".tools/$1" && PATH=$(realpath ../node/bin):$PATH npm install --silent --no-audit --no-fund)
    cp "tests/$1/package.json" ".tools/$1/installed.json"
}

provide_npm_packages() { from_npm npm "the agents and SDKs"; }

provide_linters() { from_npm lint "ESLint and TypeScript"; }
