# Downloads from PyPI, for pip, uv and Poetry. Uploading is refused.
version: 1

network:
  rules:
    - {host: pypi.org, methods: [GET, HEAD], paths: ["/simple/**", "/pypi/**"]}
    - {host: files.pythonhosted.org, methods: [GET, HEAD], paths: ["/packages/**"]}
