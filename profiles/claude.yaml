# Claude Code. Store its key with `cordon secret set anthropic`, or use a subscription with
# `cordon secret import claude`.
version: 1
command: [claude]

env:
  set:
    # Updates, telemetry and error reports would only be refused.
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"

agent:
  programs:
    claude: npm install -g @anthropic-ai/claude-code
  # On a terminal, --continue passes over a conversation that began with -p, so the script names the
  # newest one. The final space keeps a message such as "update" from naming a subcommand.
  resume:
    command:
      - sh
      - -c
      - &newest |
        last=$(ls -t "${CLAUDE_CONFIG_DIR:-$HOME/.claude}"/projects/*/*.jsonl 2>/dev/null | head -n 1)
        exec claude ${last:+--resume "$last"} "$@"
      - sh
    message: [sh, -c, *newest, sh, --, "${message} "]
    headless: [sh, -c, *newest, sh, --print, --, "${message} "]
  home:
    .claude/CLAUDE.md: {copy: true}
    .claude/agents: {copy: true}
    .claude/commands: {copy: true}
    .claude/keybindings.json: {copy: true}
    .claude/output-styles: {copy: true}
    .claude/rules: {copy: true}
    .claude/rules/cordon-box.md: {copy: true, text: "${briefing}\n"}
    .claude/skills: {copy: true}
    # The box is the boundary, so the agent neither asks nor starts a sandbox of its own.
    .claude/settings.json:
      keep: [alwaysThinkingEnabled, attribution, editorMode, effortLevel, includeCoAuthoredBy,
             language, model, outputStyle, permissions.deny, theme]
      text: >-
        {"sandbox": {"enabled": false},
        "permissions": {"defaultMode": "bypassPermissions"},
        "skipDangerousModePermissionPrompt": true}
    .claude.json:
      keep: [editorMode, theme]
      text: >-
        {"mcpServers": {${mcp.name}: {"type": "http", "url": ${mcp.url}}}}

        {"mcpServers": {${mcp.name}: {"headers": {${mcp.header}: ${mcp.credential}}}}}

        {"mcpServers": {${mcp.name}: {"command": ${mcp.program}, "args": ${mcp.arguments}}}}

        {"hasCompletedOnboarding": true, "hasSeenAutoDefaultNudge": true,
        "customApiKeyResponses": {"approved": ["${tail.anthropic}"], "rejected": []},
        "projects": {"${workspace}": {"hasTrustDialogAccepted": true}}}

one_of:
  - secrets:
      anthropic: {env: ANTHROPIC_API_KEY}
    network:
      rules:
        - host: api.anthropic.com
          methods: [POST]
          paths: [/v1/messages, /v1/messages/count_tokens]
          secret: anthropic
          protocol: anthropic
        # What the account's organisation requires of the agent.
        - host: api.anthropic.com
          methods: [GET]
          paths: [/api/claude_code/policy_limits, /api/claude_code/settings]
          secret: anthropic
  - secrets:
      claude-login: {env: CLAUDE_CODE_OAUTH_TOKEN}
    network:
      rules:
        - host: api.anthropic.com
          methods: [POST]
          paths: [/v1/messages, /v1/messages/count_tokens]
          secret: claude-login
          protocol: anthropic
        - host: api.anthropic.com
          methods: [GET]
          paths: [/api/claude_code/policy_limits, /api/claude_code/settings]
          secret: claude-login
