# Add this beside the workflow named Benchmarks. A fork's token is read-only, so its run gates
# but cannot post. This one posts that run's stored verdict, and runs none of the fork's code.
name: Benchmark report

on:
  workflow_run: # zizmor: ignore[dangerous-triggers] checks nothing out; the verdict is only data
    workflows: [Benchmarks]
    types: [completed]

permissions: {}

jobs:
  report:
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      github.event.workflow_run.conclusion != 'cancelled' &&
      github.event.workflow_run.head_repository.full_name != github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      actions: read # the stored verdict
      checks: write # the check
      pull-requests: write # the comment
    steps:
      - uses: org/bench-action@v1
