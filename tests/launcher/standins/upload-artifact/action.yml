name: upload-artifact
description: Stands in for actions/upload-artifact, and uploads to the GitHub stand-in.
inputs:
  name:
    description: The artifact's name.
  path:
    description: A folder.
  if-no-files-found:
    description: Always taken as `ignore`.
  overwrite:
    description: Always taken as `true`.
outputs:
  artifact-url:
    description: Where people download it.
    value: ${{ steps.upload.outputs.artifact-url }}
runs:
  using: composite
  steps:
    - id: upload
      shell: bash
      env:
        NAME: ${{ inputs.name }}
        FOLDER: ${{ inputs.path }}
      run: python3 -I "$GITHUB_ACTION_PATH/upload.py" "$NAME" "$FOLDER" >>"$GITHUB_OUTPUT"
