name: Tests

on:
  push:
    branches: [main]
  pull_request:
  merge_group:
  workflow_call:

permissions: {}

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    permissions:
      contents: read
    # The Debian that the action's image is made from. Building images in it takes privileges.
    container:
      image: python:3.11-bookworm # zizmor: ignore[unpinned-images] follows security updates
      options: --privileged --init
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - name: Install micromamba
        run: |
          curl --fail --silent --show-error --location --output /usr/local/bin/micromamba \
            https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-linux-64
          chmod +x /usr/local/bin/micromamba
      - run: .ci/run --all

  demo:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: script/demo
