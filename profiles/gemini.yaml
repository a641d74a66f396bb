# Gemini CLI. Store its key with `cordon secret set gemini`.
version: 1
# No setting can stand for --yolo, so add it to a command of your own too.
command: [gemini, --yolo]

env:
  set:
    GEMINI_SANDBOX: "false"
    GEMINI_CLI_TRUST_WORKSPACE: "true"

secrets:
  gemini: {env: GEMINI_API_KEY}

network:
  rules:
    - host: generativelanguage.googleapis.com
      methods: [POST]
      paths: ["/v1beta/models/*:generateContent", "/v1beta/models/*:streamGenerateContent",
              "/v1beta/models/*:countTokens"]
      secret: gemini
      protocol: gemini

agent:
  programs:
    gemini: npm install -g @google/gemini-cli
  # With --prompt-interactive, it sends the message before it has loaded the conversation.
  resume:
    command: [gemini, --yolo, --resume, latest]
    message: [sh, -c, 'gemini --yolo --resume latest "$1" && exec gemini --yolo --resume latest',
              sh, "--prompt=${message} "]
    headless: [gemini, --yolo, --resume, latest, "--prompt=${message} "]
  home:
    .gemini/GEMINI.md: {copy: true}
    .gemini/commands: {copy: true}
    .gemini/extensions/cordon-box/GEMINI.md: {copy: true, text: "${briefing}\n"}
    .gemini/extensions/cordon-box/gemini-extension.json:
      text: '{"name": "cordon-box", "version": "1.0.0", "contextFileName": "GEMINI.md"}'
    .gemini/skills: {copy: true}
    .gemini/settings.json:
      keep: [context, general, model, ui]
      text: >-
        {"mcpServers": {${mcp.name}: {"type": "http", "url": ${mcp.url}}}}

        {"mcpServers": {${mcp.name}: {"headers": {${mcp.header}: ${mcp.credential}}}}}

        {"mcpServers": {${mcp.name}: {"command": ${mcp.program}, "args": ${mcp.arguments},
        "env": ${mcp.environment}}}}

        {"security": {"auth": {"selectedType": "gemini-api-key"}},
        "tools": {"sandbox": false},
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
        "privacy": {"usageStatisticsEnabled": false}}
