# Downloads from crates.io, by its sparse index. Publishing is refused.
version: 1

network:
  rules:
    - {host: index.crates.io, methods: [GET, HEAD]}
    - {host: static.crates.io, methods: [GET, HEAD], paths: ["/crates/**"]}
    - {host: crates.io, methods: [GET, HEAD], paths: ["/api/v1/crates/*/*/download"]}
