# The gate on a self-hosted runner with a GPU (docs/how-to/runners.md).
# A fork's pull request runs its code on that machine: in a public repository, require approval
# for all outside runs. Do not skip the job with `if:`, as a skipped job satisfies a required check.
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
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 30
    permissions:
      actions: read # the baseline
      checks: write # the check
      contents: read # the base commit
      pull-requests: write # the comment
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: org/bench-action@v1
        with:
          device: gpu # fails without one, and never falls back to the CPU
          container: true # fails without Docker, and never runs on the machine itself
