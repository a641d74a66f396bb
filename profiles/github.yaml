# Clones, fetches and downloads from public repositories on GitHub. Pushing is refused.
version: 1

network:
  rules:
    # A push starts at info/refs too, but only git-receive-pack changes anything.
    - host: github.com
      methods: [GET, HEAD]
      paths: ["/*/*/info/refs", "/*/*/archive/**", "/*/*/releases/download/**"]
    - {host: github.com, methods: [POST], paths: ["/*/*/git-upload-pack"]}
    - {host: codeload.github.com, methods: [GET, HEAD]}
    - {host: raw.githubusercontent.com, methods: [GET, HEAD]}
    - {host: objects.githubusercontent.com, methods: [GET, HEAD]}
    - {host: release-assets.githubusercontent.com, methods: [GET, HEAD]}
