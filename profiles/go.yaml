# Downloads from Go's module proxy and checksum database.
version: 1

network:
  rules:
    - {host: proxy.golang.org, methods: [GET, HEAD]}
    - {host: sum.golang.org, methods: [GET, HEAD]}
    # The proxy redirects there for large modules.
    - {host: storage.googleapis.com, methods: [GET, HEAD], paths: ["/proxy-golang-org-prod/**"]}
