# Pushing a tag such as v1.2.3 tests it, publishes its image and wheel, and only then moves v1.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

concurrency: release

permissions: {}

jobs:
  test:
    uses: ./.github/workflows/test.yml # zizmor: ignore[self-repository] unknown to actionlint
    permissions:
      contents: read

  release:
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write # the release and the major version's tag
      packages: write # the image
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false

      - name: Build the wheel
        run: |
          script/setup
          test "$(.venv/bin/bench-action --version)" = "bench-action ${GITHUB_REF_NAME#v}"
          .venv/bin/pip wheel --no-deps --no-build-isolation --wheel-dir dist .

      - name: Build the image and run the core suite in it
        run: |
          docker build --tag release \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker run --rm release run builtin

      - name: Publish the image
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          # The action asks for its image by the digest of its own source.
          digest=$(python3 -c 'from launcher.image import source_digest; print(source_digest())')
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for tag in "$digest" "$GITHUB_REF_NAME" "${GITHUB_REF_NAME%%.*}"; do
            docker tag release "ghcr.io/${GITHUB_REPOSITORY,,}:$tag"
            docker push "ghcr.io/${GITHUB_REPOSITORY,,}:$tag"
          done

      - name: Publish the release and move the major version's tag
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*.whl
          major=${GITHUB_REF_NAME%%.*}
          refs=repos/$GITHUB_REPOSITORY/git/refs
          commit=$(git rev-parse HEAD)
          gh api --method PATCH "$refs/tags/$major" -f sha="$commit" -F force=true ||
            gh api --method POST "$refs" -f ref="refs/tags/$major" -f sha="$commit"
