"""From a request to the evidence that `verdict.judge` rules on."""
