# Codex CLI. Store its key with `cordon secret set openai`.
version: 1
command: [codex]

agent:
  programs:
    codex: npm install -g @openai/codex
  home:
    .codex/AGENTS.md: {copy: true}
    .codex/prompts: {copy: true}
    .codex/rules: {copy: true}
    .codex/skills: {copy: true}
    # The box is the boundary, so the agent neither asks nor starts a sandbox of its own.
    .codex/config.toml:
      keep: [model, model_reasoning_effort, model_reasoning_summary, model_verbosity, personality]
      text: |
        sandbox_mode = "danger-full-access"
        approval_policy = "never"
        check_for_update_on_startup = false
        # These would call chatgpt.com or GitHub, and be refused.
        [features]
        api_key_model_discovery = false
        apps = false
        plugins = false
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
        - {host: api.openai.com, methods: [GET, POST], paths: [/v1/responses], secret: openai}
        - {host: api.openai.com, methods: [POST], paths: [/v1/responses/compact], secret: openai}
