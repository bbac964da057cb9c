"""When a run returns, whatever the caller's stream does next must see its result."""

from bench_action.checks.check import Check, NotApplicable, Outcome
from bench_action.checks.specimen import Specimen
from bench_action.devices import tensors
from bench_action.worker.session import Session

_TRIES = 3
_WHEN = "work is left on a stream that the caller's never waits for; read on the caller's stream, "


class Streams(Check):
    def examine(self, session: Session) -> list[Outcome]:
        specimen = Specimen(session, self)
        trial = specimen.trial
        outputs, references = specimen.results()
        if (outcome := specimen.judged(outputs, references)).status != "passed":
            raise NotApplicable("it is wrong on one stream too")
        for _ in range(_TRIES * (3 if self.is_control else 1)):
            trial.poison()
            trial.backend.synchronize()
            if not trial.backend.delay_other_streams():
                raise NotApplicable("it has one stream")
            trial.run_again(waits=False)
            live = {n: tensors.in_place(v) for n, v in trial.results().items()}
            seen = {n: tensors.copy(v) for n, v in live.items() if tensors.gpu_of(v) is not None}
            late = trial.outputs()
            # CuPy holds bf16 as bits, so a copy is read only where it differs from the final one.
            early = {
                n: tensors.to_numpy(v) for n, v in seen.items() if not tensors.same_bits(v, live[n])
            }
            if (outcome := specimen.judged(late | early, references, _WHEN)).status != "passed":
                break
        return [outcome]
