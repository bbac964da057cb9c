rules:
  unpinned-uses:
    config:
      # The examples name major versions, for people to read. What runs from here is pinned by hash.
      policies:
        actions/checkout: ref-pin
        actions/setup-python: ref-pin
        org/bench-action: ref-pin
        "*": hash-pin
