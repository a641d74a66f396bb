files:
  read: [~/agent]                   # the agent's program, read-only
secrets:
  model: {env: MODEL_API_KEY}       # the box gets a placeholder here
network:
  rules:                            # everything else is refused
    - {host: model.test, methods: [POST], secret: model}
    - {host: wiki.test, methods: [GET], action: ask}
  hosts:                            # only for this demo: the servers are local
    model.test: 127.0.0.1:8443
    wiki.test: 127.0.0.1:8443
    paste.test: 127.0.0.1:8443
  ca: [demo-ca.pem]
