name: checkout
description: Stands in for actions/checkout, with the same shallow, detached result.
inputs:
  persist-credentials:
    description: No credentials are involved.
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        git init --quiet
        git remote add origin "file://$STANDIN_ORIGIN"
        git fetch --quiet --depth 1 origin "$STANDIN_COMMIT"
        git checkout --quiet --detach FETCH_HEAD
