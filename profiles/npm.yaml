# Downloads from the npm registry. Publishing is refused.
version: 1

env:
  set:
    # An audit uploads the list of the project's packages.
    npm_config_audit: "false"
    npm_config_update_notifier: "false"

network:
  rules:
    - {host: registry.npmjs.org, methods: [GET, HEAD]}
    - {host: registry.yarnpkg.com, methods: [GET, HEAD]}

agent:
  programs:
    npm: apt install npm
    npx: apt install npm
