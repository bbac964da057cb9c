# Pushing a tag such as v1.2.3 tests it, publishes its images and wheel, and only then moves v1.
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

  image:
    needs: test
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, architecture: amd64}
          - {runner: ubuntu-24.04-arm, architecture: arm64}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    permissions:
      contents: read
      packages: write # the image
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false

      - name: Build the image and run the core suite in it
        run: |
          docker build --tag release \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          test "$(docker run --rm release --version)" = "bench-action ${GITHUB_REF_NAME#v}"
          docker run --rm release run builtin

      - name: Publish it under its architecture's name
        env:
          ARCHITECTURE: ${{ matrix.architecture }}
          GH_TOKEN: ${{ github.token }}
        run: |
          name=ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME-$ARCHITECTURE
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker tag release "$name"
          docker push "$name"

  release:
    needs: image
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write # the release
      packages: write # the image
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false

      - name: Build the wheel
        run: |
          script/setup
          .venv/bin/pip wheel --no-deps --no-build-isolation --wheel-dir dist .

      - name: Publish both architectures as one image
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          # The action asks for its image by the digest of its own source.
          digest=$(python3 -c 'from launcher.image import source_digest; print(source_digest())')
          image=ghcr.io/${GITHUB_REPOSITORY,,}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for tag in "$digest" "$GITHUB_REF_NAME" "${GITHUB_REF_NAME%%.*}"; do
            docker buildx imagetools create --tag "$image:$tag" "$image:$GITHUB_REF_NAME"-{amd64,arm64}
          done

      - name: Publish the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*.whl

  # A job of its own, so that it can be run again alone.
  major-tag:
    needs: release
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      contents: write # the major version's tag
    steps:
      - name: Move the major version's tag
        env:
          # The workflow's own token may not move a tag across a change to a workflow.
          GH_TOKEN: ${{ secrets.RELEASE_TOKEN || github.token }}
        run: |
          major=${GITHUB_REF_NAME%%.*}
          refs=repos/$GITHUB_REPOSITORY/git/refs
          commit=$(gh api "repos/$GITHUB_REPOSITORY/commits/$GITHUB_REF_NAME" --jq .sha)
          gh api --method PATCH "$refs/tags/$major" -f sha="$commit" -F force=true ||
            gh api --method POST "$refs" -f ref="refs/tags/$major" -f sha="$commit" || {
            echo "::error::$GITHUB_REF_NAME is published, but $major could not be moved to it." \
              "Store a token that may write contents and workflows as the secret RELEASE_TOKEN" \
              "and run this job again, or run: git push --force origin $commit:refs/tags/$major"
            exit 1
          }
