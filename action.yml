name: bench-action
description: A benchmark gate for pull requests that can be a required check.
branding:
  icon: activity
  color: green

# An input that is left out is empty here: `bench-action ci` holds the defaults.
inputs:
  suite:
    description: Folders or bench_*.py files, or `builtin`. By default what bench.toml names, else kernels/.
  config:
    description: A file to read in place of bench.toml.
  working-directory:
    description: The project's folder, relative to the workspace.
  device:
    description: "`cpu`, `gpu` or part of a device's name. By default a GPU, if there is one."
  filter:
    description: Only benchmarks whose id matches one of these patterns.
  group:
    description: Only benchmarks in these groups.
  tag:
    description: Only benchmarks with one of these tags.
  skip-tag:
    description: No benchmarks with one of these tags.
  threshold:
    description: The slowdown that matters, in percent, in place of every benchmark's own.
  samples:
    description: Samples in each process.
  time-budget:
    description: Seconds after which undecided benchmarks get no more rounds.
  measure-all:
    description: "`true` times even the benchmarks whose work did not change."
  mode:
    description: "`paired` measures the base too, `baseline` uses its stored results. `auto`, the default, pairs where it can. `reach` does too, but main only stores what each script runs."
  fail-on:
    description: "The least severity that fails the job: `critical` (the default), `warning` or `never`."
  comment:
    description: "When to comment on a pull request: `always` (the default), `on-change` or `never`."
  mention:
    description: Users and teams to mention when a benchmark regresses.
  accept-label:
    description: The label that accepts an intended slowdown or policy change. By default `bench-accept`.
  name:
    description: Tells jobs apart. Each name has its own comment, check and baseline.
  baseline-branch:
    description: The branches, or patterns, whose runs store baselines. By default the default branch.
  baseline-workflow:
    description: The file name of the workflow that stores baselines. By default this one.
  history-branch:
    description: "A branch to keep the history on, beyond the life of artifacts. Needs `contents: write`."
  shard:
    description: "`i/n` measures the i-th of n parts of the suite, for a final job with `report: true`."
  publish:
    description: "`false` stores the verdict for a final job with `report: true`, and posts nothing."
  report:
    description: "`true` measures nothing, and merges this run's stored verdicts into one comment and one check."
  expect:
    description: "With `report: true`, the names whose verdicts must be there."
  container:
    description: "`true` or `false`. `auto` measures in a container where Docker can start one."
    default: auto
  image:
    description: An image to measure in, in place of Debian. It needs Python 3.11 or newer.
  requirements:
    description: Python packages that the benchmarks need. Each line is a requirement or a requirements file.
  github-token:
    description: Reads baselines, and posts the comment and the check. Benchmarks never see it.
    default: ${{ github.token }}

  # The inputs of github-action-benchmark, so that changing `uses:` is all a move takes.
  tool:
    description: The tool that wrote `output-file-path`. By default it is recognised from the file.
  output-file-path:
    description: Another tool's result file, to judge in place of measuring a suite.
  alert-threshold:
    description: The ratio to the base that counts as a regression, such as `200%`.
  fail-threshold:
    description: The ratio to the base that fails the job. By default `alert-threshold`.
  fail-on-alert:
    description: "`true` fails the job on a regression in `output-file-path`."
  comment-always:
    description: "`true` is `comment: always`, and comments on a pushed commit too."
  comment-on-alert:
    description: "`true` comments only on a regression or a failure."
  summary-always:
    description: "`false` writes no job summary."
  alert-comment-cc-users:
    description: The same as `mention`.
  gh-pages-branch:
    description: The branch that holds github-action-benchmark's history.
  benchmark-data-dir-path:
    description: The folder of that history on its branch.
  external-data-json-path:
    description: A file that holds github-action-benchmark's history.
  auto-push:
    description: Accepted and ignored.
  save-data-file:
    description: Accepted and ignored.
  max-items-in-chart:
    description: Accepted and ignored.
  skip-fetch-gh-pages:
    description: Accepted and ignored.
  go-force-package-suffix:
    description: Accepted and ignored. Go's benchmarks are told apart by package either way.

outputs:
  verdict:
    description: "`pass` or `fail`; `fail` also when nothing could run."
    value: ${{ steps.publish.outputs.verdict || 'fail' }}
  report:
    description: The path of the report, in JSON.
    value: ${{ steps.publish.outputs.report }}
  directory:
    description: The folder that holds baseline/, verdict/ and report/, for an upload step of your own.
    value: ${{ steps.fetch.outputs.directory }}
  baseline-artifact:
    description: The name to upload baseline/ under. Empty when this run stores no baseline.
    value: ${{ steps.fetch.outputs.baseline-artifact }}

# `exec`, so that a cancellation's signals reach the launcher and not a shell.
runs:
  using: composite
  steps:
    - id: fetch
      name: Fetch the base and its baseline
      shell: bash
      env:
        BENCH_ACTION_INPUTS: ${{ toJSON(inputs) }}
        BENCH_ACTION_VARIABLES: ${{ toJSON(env) }}
        BENCH_ACTION_REPOSITORY: ${{ github.action_repository }}
        BENCH_ACTION_JOB_CONTAINER: ${{ job.container.id }}
        BENCH_ACTION_JOB_SERVICES: ${{ toJSON(job.services) }}
        BENCH_ACTION_JOB_INDEX: ${{ strategy.job-index }}
      run: |
        if ! python3 -I -c 'import sys; sys.exit(sys.version_info < (3, 9))'; then
          echo "::error::bench-action needs python3 (3.9 or newer). Add an actions/setup-python step before it."
          exit 2
        fi
        exec python3 -I "$GITHUB_ACTION_PATH/launcher" fetch

    # The only step that runs the repository's code. A child can read its parent's environment,
    # so the files that set a step's outputs are taken away before anything starts.
    - name: Measure
      shell: bash
      env:
        BENCH_ACTION_JOB: ${{ steps.fetch.outputs.job }}
      run: |
        unset GITHUB_ENV GITHUB_OUTPUT GITHUB_PATH GITHUB_STATE GITHUB_STEP_SUMMARY
        unset GITHUB_TOKEN GH_TOKEN "${!ACTIONS_@}"
        exec python3 -I "$GITHUB_ACTION_PATH/launcher" measure

    - name: Upload the baseline
      if: ${{ !cancelled() && steps.fetch.outputs.baseline-artifact }}
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.fetch.outputs.baseline-artifact }}
        path: ${{ steps.fetch.outputs.directory }}/baseline/
        if-no-files-found: ignore
        overwrite: true

    - name: Upload the verdict
      if: ${{ !cancelled() && steps.fetch.outputs.verdict-artifact }}
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.fetch.outputs.verdict-artifact }}
        path: ${{ steps.fetch.outputs.directory }}/verdict/
        if-no-files-found: ignore
        overwrite: true

    - id: report
      name: Upload the report
      if: ${{ always() && steps.fetch.outputs.report-artifact }}
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.fetch.outputs.report-artifact }}
        path: ${{ steps.fetch.outputs.directory }}/report/
        if-no-files-found: ignore
        overwrite: true

    - id: publish
      name: Publish the verdict
      if: ${{ !cancelled() && steps.fetch.outputs.job }}
      shell: bash
      env:
        BENCH_ACTION_JOB: ${{ steps.fetch.outputs.job }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_REPORT_URL: ${{ steps.report.outputs.artifact-url }}
      run: exec python3 -I "$GITHUB_ACTION_PATH/launcher" publish

    - name: Clean up
      if: ${{ always() && steps.fetch.outputs.job }}
      shell: bash
      env:
        BENCH_ACTION_JOB: ${{ steps.fetch.outputs.job }}
      run: exec python3 -I "$GITHUB_ACTION_PATH/launcher" clean
