"""Benchmarks whose times a test dictates."""

from tests.support import comparison_of, evidence_of, measured, noisy_runs, with_base, with_head

CONFIG = """\
[[command]]
id = "work"
build = "test -s result.json"
run = "cat result.json"
"""


def commit_time(repo, time, message="Change"):
    """Commit a real `[[command]]` that reports `time`; with `None`, one that does not build."""
    runs = [[time * 0.999, time, time * 1.001]] if time else None
    text = f'{{"benchmarks": [{{"name": "loop", "unit": "ns", "runs": {runs}}}]}}' if time else ""
    repo.write("result.json", text)
    if not (repo.path / "bench.toml").exists():
        repo.write("bench.toml", CONFIG)
    return repo.commit(message)


class Machine:
    """Stands in for paired rounds, where a test needs hundreds of them."""

    def __init__(self, times, spread=0.02, seed=0):
        self.times = times
        self.spread = spread
        self.seed = 1000 * seed

    def __call__(self, request, observer, base, head, rounds, workspace=None):
        evidence = evidence_of([self._side(base, rounds)], [self._side(head, rounds)])
        evidence = with_base(evidence, commit=base)
        evidence = with_head(evidence, commit=head)
        return comparison_of(evidence)

    def _side(self, commit, rounds):
        self.seed += 1
        if self.times[commit] is None:
            return measured("work", [], status="error", message="it does not build")
        return measured("work", noisy_runs(self.times[commit], rounds, 5, self.spread, self.seed))
