# Downloads from Go's module proxy and checksum database.
#
# Both servers call the host that a module's path names, and tell it the rest of the path. So only
# hosts where a stranger cannot read the request log are allowed, and any other asks. `cordon init`
# adds the hosts that a project already uses.
version: 1

network:
  rules:
    - host: proxy.golang.org
      methods: [GET, HEAD]
      paths:
        - /bitbucket.org/**
        - /cloud.google.com/**
        - /github.com/**
        - /gitlab.com/**
        - /go.etcd.io/**
        - /go.opentelemetry.io/**
        - /go.uber.org/**
        - /golang.org/**
        - /google.golang.org/**
        - /gopkg.in/**
        - /k8s.io/**
        - /sigs.k8s.io/**
    - host: proxy.golang.org
      methods: [GET, HEAD]
      paths: ["/*.*/**"]
      action: ask
      fallback: true
    # The proxy redirects there for large modules.
    - {host: storage.googleapis.com, methods: [GET, HEAD], paths: ["/proxy-golang-org-prod/**"]}

    - {host: sum.golang.org, methods: [GET, HEAD], paths: [/latest, "/tile/**"]}
    - host: sum.golang.org
      methods: [GET, HEAD]
      paths:
        - /lookup/bitbucket.org/**
        - /lookup/cloud.google.com/**
        - /lookup/github.com/**
        - /lookup/gitlab.com/**
        - /lookup/go.etcd.io/**
        - /lookup/go.opentelemetry.io/**
        - /lookup/go.uber.org/**
        - /lookup/golang.org/**
        - /lookup/google.golang.org/**
        - /lookup/gopkg.in/**
        - /lookup/k8s.io/**
        - /lookup/sigs.k8s.io/**
    - host: sum.golang.org
      methods: [GET, HEAD]
      paths: ["/lookup/**"]
      action: ask
      fallback: true

    # The checksum database again, by way of the proxy.
    - host: proxy.golang.org
      methods: [GET, HEAD]
      paths:
        - /sumdb/sum.golang.org/supported
        - /sumdb/sum.golang.org/latest
        - /sumdb/sum.golang.org/tile/**
        - /sumdb/sum.golang.org/lookup/bitbucket.org/**
        - /sumdb/sum.golang.org/lookup/cloud.google.com/**
        - /sumdb/sum.golang.org/lookup/github.com/**
        - /sumdb/sum.golang.org/lookup/gitlab.com/**
        - /sumdb/sum.golang.org/lookup/go.etcd.io/**
        - /sumdb/sum.golang.org/lookup/go.opentelemetry.io/**
        - /sumdb/sum.golang.org/lookup/go.uber.org/**
        - /sumdb/sum.golang.org/lookup/golang.org/**
        - /sumdb/sum.golang.org/lookup/google.golang.org/**
        - /sumdb/sum.golang.org/lookup/gopkg.in/**
        - /sumdb/sum.golang.org/lookup/k8s.io/**
        - /sumdb/sum.golang.org/lookup/sigs.k8s.io/**
    - host: proxy.golang.org
      methods: [GET, HEAD]
      paths: ["/sumdb/sum.golang.org/lookup/**"]
      action: ask
      fallback: true
