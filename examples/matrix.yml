# Two devices, each in two shards, with one comment and one check. Require the `report` job.
name: Benchmarks

on:
  push:
    branches: [main] # stores the baseline
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled] # a label can accept a slowdown
  merge_group:

# Only a new commit cancels a run: a cancelled run on the latest commit would block the merge.
concurrency:
  group: ${{ github.workflow }}-${{ !github.event.label && github.event.pull_request.number || github.run_id }}
  cancel-in-progress: ${{ github.event.action == 'synchronize' }}

permissions: {}

jobs:
  bench:
    strategy:
      fail-fast: false # a red shard must not cancel the others
      matrix:
        device: [cpu, gpu]
        shard: [1/2, 2/2]
    runs-on: [self-hosted, linux, "${{ matrix.device }}"]
    timeout-minutes: 30
    permissions:
      actions: read # the baseline
      contents: read # the base commit
      pull-requests: read # the labels
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: org/bench-action@v1
        with:
          name: ${{ matrix.device }}
          device: ${{ matrix.device }}
          shard: ${{ matrix.shard }}

  report:
    needs: bench
    if: always() # a skipped job would satisfy a required check
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      actions: read # the shards' verdicts
      checks: write # the check
      contents: read # the commit
      pull-requests: write # the comment
    steps:
      - uses: org/bench-action@v1
        with:
          report: true
          expect: cpu, gpu
