# sudo inside the box, and downloads from Debian's and Ubuntu's mirrors.
version: 1

system:
  sudo: true

network:
  rules:
    # apt checks each file against a signed index, so its mirrors mostly speak plain HTTP.
    - {host: deb.debian.org, port: 80, methods: [GET, HEAD]}
    - {host: deb.debian.org, methods: [GET, HEAD]}
    - {host: security.debian.org, port: 80, methods: [GET, HEAD]}
    - {host: security.debian.org, methods: [GET, HEAD]}
    - {host: archive.ubuntu.com, port: 80, methods: [GET, HEAD]}
    - {host: archive.ubuntu.com, methods: [GET, HEAD]}
    - {host: security.ubuntu.com, port: 80, methods: [GET, HEAD]}
    - {host: security.ubuntu.com, methods: [GET, HEAD]}
    - {host: ports.ubuntu.com, port: 80, methods: [GET, HEAD]}
    - {host: ports.ubuntu.com, methods: [GET, HEAD]}
    # The mirrors of countries and clouds, such as ftp.de.debian.org and de.archive.ubuntu.com.
    - {host: "*.debian.org", port: 80, methods: [GET, HEAD], paths: ["/debian/dists/**", "/debian/pool/**"]}
    - {host: "*.debian.org", methods: [GET, HEAD], paths: ["/debian/dists/**", "/debian/pool/**"]}
    - {host: "*.archive.ubuntu.com", port: 80, methods: [GET, HEAD], paths: ["/ubuntu/**"]}
    - {host: "*.archive.ubuntu.com", methods: [GET, HEAD], paths: ["/ubuntu/**"]}
