"""Limits, well above real use, past which input is refused. See docs/reference/formats.md."""

FILE_BYTES = 256 << 20
"""Of any file that is read, also once unpacked."""
CONFIG_BYTES = 4 << 20
BENCHMARKS = 100_000
SAMPLES = 20_000_000
"""In one file, over all benchmarks."""
NESTING = 200
"""Of lists and objects in a JSON file; pydantic's parser stops there too."""
JSON_OBJECTS = 2_500_000
JSON_LISTS = 10_000_000
JSON_VALUES = 25_000_000
MAGNITUDE = 1e100
"""Of a sample. Past it, or under its inverse, ratios and variances overflow."""
NAME_LENGTH = 2_000
FOLDER_FILES = 200_000
SAMPLES_PER_PROCESS = 100_000
ROUNDS = 1_000
EXPRESSION_LENGTH = 2_000
EXPRESSION_DEPTH = 50
HISTORY_ENTRIES = 1_000
"""Kept in a baseline; older ones drop off."""
