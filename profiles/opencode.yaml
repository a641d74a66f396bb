# opencode, with the first of the secrets anthropic, openai and gemini that the vault holds.
version: 1
command: [opencode]

env:
  set:
    # This list is added to the user's. One in opencode.json would replace it.
    OPENCODE_CONFIG_CONTENT: '{"instructions": ["~/.config/opencode/cordon-box.md"]}'
    OPENCODE_DISABLE_AUTOUPDATE: "true"
    OPENCODE_DISABLE_LSP_DOWNLOAD: "true"
    OPENCODE_DISABLE_MODELS_FETCH: "true"

agent:
  programs:
    opencode: npm install -g opencode-ai
  # It puts quotes around a message that is an argument, and ignores --prompt with --continue.
  resume:
    command: [opencode, --continue]
    message: [sh, -c, 'printf %s "$1" | opencode run --continue && exec opencode --continue',
              sh, "${message}"]
    headless: [sh, -c, 'printf %s "$1" | opencode run --continue', sh, "${message}"]
  home:
    .config/opencode/AGENTS.md: {copy: true}
    .config/opencode/agents: {copy: true}
    .config/opencode/commands: {copy: true}
    .config/opencode/cordon-box.md: {copy: true, text: "${briefing}\n"}
    .config/opencode/skills: {copy: true}
    .config/opencode/opencode.json:
      keep: [agent, command, instructions, keybinds, model, small_model, theme]
      text: >-
        {"mcp": {${mcp.name}: {"type": "remote", "url": ${mcp.url}, "oauth": false}}}

        {"mcp": {${mcp.name}: {"headers": {${mcp.header}: ${mcp.credential}}}}}

        {"mcp": {${mcp.name}: {"type": "local", "command": ${mcp.command}}}}

        {"permission": "allow", "share": "disabled"}
    # Without these it fetches its plugin kit from npm at every start, and no plugin is brought.
    .config/opencode/node_modules/.keep: {text: ""}
    .config/opencode/package-lock.json:
      text: '{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}'

one_of:
  - secrets:
      anthropic: {env: ANTHROPIC_API_KEY}
    network:
      rules:
        - host: api.anthropic.com
          methods: [POST]
          paths: [/v1/messages]
          secret: anthropic
          protocol: anthropic
  - secrets:
      openai: {env: OPENAI_API_KEY}
    network:
      rules:
        - host: api.openai.com
          methods: [POST]
          paths: [/v1/responses]
          secret: openai
          protocol: openai
  - secrets:
      gemini: {env: GOOGLE_GENERATIVE_AI_API_KEY}
    network:
      rules:
        - host: generativelanguage.googleapis.com
          methods: [POST]
          paths: ["/v1beta/models/*:generateContent", "/v1beta/models/*:streamGenerateContent"]
          secret: gemini
          protocol: gemini
