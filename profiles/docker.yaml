# A container engine inside the box, and pulls from the public registries. Pushing is refused.
version: 1

system:
  containers: true

network:
  rules:
    # Docker Hub
    - {host: registry-1.docker.io, methods: [GET, HEAD], paths: ["/v2/**"]}
    - {host: auth.docker.io, methods: [GET, HEAD], paths: [/token]}
    - {host: production.cloudflare.docker.com, methods: [GET, HEAD]}
    - {host: production.cloudfront.docker.com, methods: [GET, HEAD]}
    - {host: docker-images-prod.6aa30f8b08e16409b46e0173d6de2f56.r2.cloudflarestorage.com, methods: [GET, HEAD]}
    # GitHub
    - {host: ghcr.io, methods: [GET, HEAD], paths: ["/v2/**", /token]}
    - {host: pkg-containers.githubusercontent.com, methods: [GET, HEAD]}
    # Quay
    - {host: quay.io, methods: [GET, HEAD], paths: ["/v2/**"]}
    - {host: "*.quay.io", methods: [GET, HEAD], paths: ["/sha256/**", "/quayio-production-s3/**"]}
    # Microsoft
    - {host: mcr.microsoft.com, methods: [GET, HEAD], paths: ["/v2/**"]}
    - {host: "*.data.mcr.microsoft.com", methods: [GET, HEAD]}
    # Amazon's public gallery
    - {host: public.ecr.aws, methods: [GET, HEAD], paths: ["/v2/**", /token, /token/]}
    - {host: d2glxqk2uabbnd.cloudfront.net, methods: [GET, HEAD]}
    - {host: d5l0dvt14r5h8.cloudfront.net, methods: [GET, HEAD]}
