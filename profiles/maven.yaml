# Downloads from Maven Central. Deploying is refused.
version: 1

network:
  rules:
    - {host: repo.maven.apache.org, methods: [GET, HEAD], paths: ["/maven2/**"]}
    - {host: repo1.maven.org, methods: [GET, HEAD], paths: ["/maven2/**"]}
