# Downloads from conda-forge, the other channels of anaconda.org, and Anaconda's own. Uploading is
# refused.
version: 1

network:
  rules:
    - {host: conda.anaconda.org, methods: [GET, HEAD]}
    - {host: repo.anaconda.com, methods: [GET, HEAD], paths: ["/pkgs/**"]}
    # The packages of smaller channels are redirected here.
    - {host: binstar-cio-packages-prod.s3.amazonaws.com, methods: [GET, HEAD]}

agent:
  programs:
    micromamba: see https://mamba.readthedocs.io
