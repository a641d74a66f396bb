# Codex CLI. Store its key with `cordon secret set openai`, or use a subscription with
# `cordon secret import codex`.
version: 1
command: [codex]

agent:
  programs:
    codex: npm install -g @openai/codex
  # The final space keeps the message "-" from standing for standard input.
  resume:
    command: [codex, resume, --last, --include-non-interactive]
    message: [codex, resume, --last, --include-non-interactive, --, "${message} "]
    headless: [codex, exec, resume, --last, --skip-git-repo-check, --, "${message} "]
  home:
    .codex/AGENTS.md: {copy: true}
    .codex/prompts: {copy: true}
    .codex/rules: {copy: true}
    .codex/skills: {copy: true}
    # The box is the boundary, so the agent neither asks nor starts a sandbox of its own.
    .codex/config.toml:
      keep: [developer_instructions, model, model_reasoning_effort, model_reasoning_summary,
             model_verbosity, personality]
      text: |
        developer_instructions = "${briefing}"
        sandbox_mode = "danger-full-access"
        approval_policy = "never"
        check_for_update_on_startup = false
        # With no sandbox, even "cached" lets the provider open any URL, which Cordon refuses.
        web_search = "disabled"
        mcp_servers.${mcp.name}.url = ${mcp.url}
        mcp_servers.${mcp.name}.http_headers.${mcp.header} = ${mcp.credential}
        mcp_servers.${mcp.name}.command = ${mcp.program}
        mcp_servers.${mcp.name}.args = ${mcp.arguments}
        mcp_servers.${mcp.name}.env_vars = ${mcp.variables}
        # These would call chatgpt.com or GitHub, and be refused.
        [features]
        api_key_model_discovery = false
        apps = false
        plugins = false
        # Nothing outlives the box, so a background server gains nothing.
        daemon_auto_start = false
        [analytics]
        enabled = false
        [projects."${workspace}"]
        trust_level = "trusted"

one_of:
  - secrets:
      openai: {env: CODEX_API_KEY}
    agent:
      home:
        .codex/auth.json:
          text: '{"auth_mode": "apikey", "OPENAI_API_KEY": "${placeholder.openai}"}'
    network:
      rules:
        # GET opens the WebSocket, which it tries first.
        - host: api.openai.com
          methods: [GET, POST]
          paths: [/v1/responses]
          secret: openai
          protocol: openai
        - host: api.openai.com
          methods: [POST]
          paths: [/v1/responses/compact]
          secret: openai
          protocol: openai
  - secrets:
      codex-login: {}
    agent:
      home:
        # The id token need only parse. With no refresh token and that date, Codex never refreshes.
        .codex/auth.json:
          text: >-
            {"auth_mode": "chatgpt", "last_refresh": "2999-01-01T00:00:00Z",
            "tokens": {"access_token": "${placeholder.codex-login}", "refresh_token": "",
            "id_token": "e30.e30.e30", "account_id": ${account.codex-login}}}
    network:
      rules:
        - host: chatgpt.com
          methods: [GET, POST]
          paths: [/backend-api/codex/responses, /backend-api/codex/responses/compact]
          secret: codex-login
          protocol: openai
        - host: chatgpt.com
          methods: [GET]
          paths: [/backend-api/codex/models, /backend-api/wham/accounts/check,
                  /backend-api/wham/settings/user, /backend-api/wham/usage]
          secret: codex-login
