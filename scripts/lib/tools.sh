# shellcheck shell=bash
# Puts what the tests need, and Debian 12 lacks, under .tools/.

RUFF_VERSION=0.16.9
NODE_VERSION=24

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

provide_node() {
    [ ! -x .tools/node/bin/node ] || return 0
    say "installing Node.js $NODE_VERSION"
    if have micromamba; then
        from_conda node "nodejs=$NODE_VERSION"
    else
        have npm || install_packages npm
        npm install -g --silent --prefix .tools/node "node@$NODE_VERSION" npm@10
    fi
}

# The agents and SDKs, at the versions in tests/npm/package.json.
provide_npm_packages() {
    if cmp -s tests/npm/package.json .tools/npm/installed.json; then return; fi
    say "installing the agents and SDKs from npm"
    mkdir -p .tools/npm
    cp tests/npm/package.json .tools/npm/
    (cd .tools/npm && PATH=$(realpath ../node/bin):$PATH npm install --silent --no-audit --no-fund)
    cp tests/npm/package.json .tools/npm/installed.json
}
