# Downloads from Maven Central, Google's repository and the plugin portal, and of Gradle itself by
# its wrapper. Publishing and build scans are refused.
version: 1
extends: [maven]

network:
  rules:
    - {host: plugins.gradle.org, methods: [GET, HEAD], paths: ["/m2/**"]}
    - {host: plugins-artifacts.gradle.org, methods: [GET, HEAD]}
    - {host: dl.google.com, methods: [GET, HEAD], paths: ["/dl/android/maven2/**", "/android/maven2/**"]}
    - {host: maven.google.com, methods: [GET, HEAD]}
    # The wrapper's download is redirected to a release on GitHub.
    - {host: services.gradle.org, methods: [GET, HEAD], paths: ["/distributions/**", "/versions/**"]}
    - {host: downloads.gradle.org, methods: [GET, HEAD], paths: ["/distributions/**"]}
    - {host: github.com, methods: [GET, HEAD], paths: ["/gradle/gradle-distributions/releases/download/**"]}
    - {host: release-assets.githubusercontent.com, methods: [GET, HEAD]}
    - {host: objects.githubusercontent.com, methods: [GET, HEAD]}
