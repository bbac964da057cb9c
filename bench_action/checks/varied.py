"""One run of a benchmark on a recipe's inputs, and whether its result is right."""

import contextlib
import math
import time
import zlib
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bench_action.checks import closures, constants
from bench_action.checks.bench import VariedBench, digest
from bench_action.checks.closures import overlap
from bench_action.checks.inputs import Inputs
from bench_action.devices import tensors
from bench_action.outputs import accuracy, ties
from bench_action.outputs.finding import Finding
from bench_action.outputs.naming import about
from bench_action.outputs.result import by_function
from bench_action.outputs.tolerance import Tolerance, short
from bench_action.recipes.recipe import NOT_FINITE, Recipe, split
from bench_action.suite import Array
from bench_action.suite.decorator import label
from bench_action.worker.case_runner import CaseRunner, Outputs
from bench_action.worker.setup import set_up

if TYPE_CHECKING:
    from bench_action.checks.request import RunRecipe
    from bench_action.worker.session import Session

References = dict[str, NDArray[Any]]

_FEW = 64  # elements in an output
_LUCK = 10.0  # so few signed sums can all come out near 0, where any error looks large
_ORDINARY = ("", "signed", "negative")
"""On other values, formulas that are equally good lose digits in very different places."""


class NotApplicable(Exception):
    """This recipe says nothing about this benchmark."""


@dataclass(frozen=True)
class OwnArray:
    """One that the benchmark made itself, and that its reference reads."""

    name: str
    live: Any
    first: Any


class VariedRun:
    """Making one sets the benchmark up and runs it. `undo` restores arrays that outlast it."""

    def __init__(
        self,
        session: "Session",
        request: "RunRecipe",
        undo: contextlib.ExitStack,
        recipe: Recipe,
        more: int = 0,
        widens: bool = False,
    ) -> None:
        self.request, self.recipe, self.undo = request, recipe, undo
        self.inputs = inputs = request.inputs or Inputs()
        self.scale = self.reference_seconds = 0.0
        target, sizes = request.target, inputs.resized(recipe, more)
        session.release()
        self.declared = session.definition(target)
        definition = constants.as_parameters(self.declared)
        lengths = dict(zip(inputs.sizes.get("", ()), sizes.pop("", ()), strict=False))
        settings = {name: "x".join(map(str, new)) for name, new in sizes.items()} | dict(
            recipe.scalars
        )
        if missing := settings.keys() - definition.params.keys():
            raise NotApplicable(f"it has no parameter {min(missing)}")
        if "torch" in inputs.features:
            __import__("torch")  # before its generators are patched
        self.bench = bench = VariedBench(session.host, target.file.parent, recipe, lengths, widens)
        bench.longest = max(
            (n for new in (*sizes.values(), lengths.values()) for n in new), default=0
        )
        with bench.own_generators(getattr(definition.function, "__globals__", {})):
            self.setup = set_up(
                session.host, definition, target.file, target.overrides | settings, bench
            )
        self.case = case = self.setup.case
        if not case.is_checked:
            raise NotApplicable("it has no reference")
        made = {array.shape for array in bench._arrays if array._role != "scratch"}
        if sizes and not recipe.tool and made and made <= {*inputs.shapes} and not inputs.is_shaped:
            raise NotApplicable("these parameters set no size")
        self.of_run = closures.arrays(case.run, case.reset)
        self.passed = closures.arrays(case.run, case.reset, only_passed=True)
        self.of_reference = closures.arrays(case.check, case.reference)
        self.own = [
            OwnArray(name, value, tensors.copy(value))
            for name, value in self.of_reference.items()
            if tensors.is_writable(value) and not overlap(value, *bench._arrays)
        ]
        if "values" in inputs.guessed and (recipe.values or recipe.structure):
            for own in self.replaceable():
                self.replace(own, bench.vary(own.first))
        if recipe.history == "gradient":
            for tensor in self.differentiable():
                undo.callback(tensor.requires_grad_, tensor.requires_grad)
                tensor.requires_grad_()
        if recipe.values.endswith("-integers") and case.reference:
            try:
                case.reference()  # or a kernel would follow wild indexes
            except Exception:
                raise NotApplicable("its reference refuses these values") from None
            for array in bench._arrays:
                vars(array).pop("exact", None)
        self.runner = CaseRunner(self.setup)
        rule = request.tolerance or Tolerance.of(case)
        self.rule = replace(rule, dtypes={}) if recipe.scalars else rule  # a scalar may be a dtype

    def replaceable(self) -> list[OwnArray]:
        """Floats that `run` passes in. Of other arrays, the set-up may have packed a copy."""
        return [o for o in self.own if is_float(o.live) and overlap(o.live, *self.passed.values())]

    def replace(self, own: OwnArray, values: Any) -> None:
        self.undo.callback(tensors.overwrite, own.live, tensors.copy(own.first))
        tensors.assign(own.first, values)
        tensors.overwrite(own.live, own.first)
        self.setup.host.snapshots.adopt(own.live)

    def differentiable(self) -> list[Any]:
        tensors_ = filter(tensors.is_torch, map(tensors.in_place, self.passed.values()))
        return [t for t in tensors_ if t.is_leaf and t.is_floating_point() and not t.is_inference()]

    def name_of(self, array: Array) -> str:
        names = (name for name, value in self.of_run.items() if name and overlap(value, array))
        alike = [other for other in self.bench._arrays if other._role == array._role]
        return (
            f"`{name}`"
            if (name := next(names, None))
            else f"{array._role} {alike.index(array) + 1}"
        )

    def results(self) -> tuple[Outputs, References]:
        """The last run's outputs, and the references of the inputs as they were before any run."""
        outputs = self.runner.outputs()
        changed = [own for own in self.own if not tensors.same_bits(own.live, own.first)]
        if changed or self.setup.host.snapshots.restores:
            outputs = {name: (values.copy(), dtype) for name, (values, dtype) in outputs.items()}
        for own in changed:
            tensors.assign(own.live, own.first)
        self.setup.host.snapshots.restore()
        started = time.process_time()
        try:
            return outputs, {} if callable(self.case.check) else self.runner.references(outputs)
        except Exception:
            if self.recipe.seed is None:
                raise
            raise NotApplicable("its reference refuses these inputs") from None
        finally:
            self.reference_seconds = time.process_time() - started

    def judge(self, outputs: Outputs, references: References, when: str = "") -> Finding:
        for array in self.bench._arrays:
            if where := array._guarded and array._guarded.breach():
                message = (
                    f"{when}it writes {where} of {self.name_of(array)}, which has {array.size:,}"
                )
                return Finding("failed", message, spoils=self.runner.backend.holds_arrays)
        if callable(self.case.check):
            found = by_function(self.case.check, {k: values for k, (values, _) in outputs.items()})
            return replace(found, message=found.message and when + found.message)
        found = self._compare(outputs, references, when)
        if found.status == "failed" and found.at and self.recipe.seed is not None:
            found = self._but_for_ties(found, outputs, references, when)
        if found.status == "failed" and found.at and self.recipe.structure in NOT_FINITE:
            rest = {
                k: (v, d)
                for k, (x, d) in outputs.items()
                if (v := accuracy.spread(x, references[k])) is not None
            }
            if (
                len(rest) == len(outputs)
                and self._compare(rest, references, when).status == "passed"
            ):
                found = replace(found, weight="warning")
        name, place = self.request.at or ("", math.inf)
        is_there = name in outputs and place < outputs[name][0].size
        return replace(found, value=short(outputs[name][0].flat[int(place)])) if is_there else found

    def measure(self) -> Finding:
        """`judge`, with the figures that are set beside the other side's."""
        outputs, references = self.results()
        found, recipe = self.judge(outputs, references), self.recipe
        errors: dict[str, tuple[float, float]] = {}
        sketches = []
        for name, reference in references.items():
            values, rule = outputs[name][0], self.rule.for_output(name)
            dtype = self.rule.dtypes.get(name, outputs[name][1])
            sketches.append(accuracy.sketch(reference, dtype, rule))
            self.scale = max(self.scale, scale := accuracy.largest(reference, dtype))
            own: dict[str, tuple[float, float]] = {}
            if recipe.seed is not None and accuracy.has_cancelled(dtype, scale, self.inputs.scale):
                continue
            if recipe.values in _ORDINARY and not (recipe.structure or recipe.scalars):
                own = accuracy.errors(
                    values, dtype, reference, self._terms(values), self._luck(values), rule
                )
            elif (recipe.values, recipe.structure) == ("", "dominant"):
                own = accuracy.zeroed(values, dtype, reference, rule)
            errors |= {about(name if len(outputs) > 1 else "", k): v for k, v in own.items()}
        if recipe.is_unusual or recipe.structure:  # where equal formulas may part
            return replace(found, errors=errors)
        formula = closures.formula(
            self.case.check if callable(self.case.check) else self.case.reference
        )
        return replace(
            found, errors=errors, inputs=self.digests(), reference=sketches, formula=formula
        )

    def digests(self) -> list[str]:
        """Equal on both sides where they got the same inputs under the same names."""

        def crc(text: str) -> str:
            return f"{zlib.crc32(text.encode(errors='replace')):x}"

        drawn = (draw.array for draw in self.bench._draws)
        return [
            *(f"{crc(self.name_of(array))}={crc(array._identity())}" for array in drawn),
            *(
                f"{crc(o.name)}={digest(o.first)}"
                for o in self.own
                if overlap(o.live, *self.of_run.values())
            ),
            *self.bench.digests,
            *(crc(f"{name}={label(self.setup.params[name])}") for name in self.declared.params),
            crc(f"seed {self.recipe.seed}"),
        ]

    def overwritten(self) -> list[Finding]:
        """For each input, whether the run left it alone."""
        drawn = [draw.array for draw in self.bench._draws]
        given = (a for a in self.bench._arrays if a._role == "input" and a._origin is None)
        read = [array for array in given if overlap(array, *self.of_reference.values())]
        states = [
            (
                str(place),
                self.name_of(a),
                not a._download or tensors.same_bits(a._download(), a._stored),
            )
            for place, a in enumerate([*drawn, *read], 1)
        ]
        states += [(o.name, f"`{o.name}`", tensors.same_bits(o.live, o.first)) for o in self.own]
        return [
            Finding("passed", name=f"input {key}", weight="change")
            if is_intact
            else Finding(
                "failed", f"overwrites its input {name}", name=f"input {key}", weight="change"
            )
            for key, name, is_intact in states
        ]

    def _compare(self, outputs: Outputs, references: References, when: str) -> Finding:
        recipe, found = self.recipe, []
        hardness = recipe.structure if recipe.structure in NOT_FINITE else recipe.values
        floats = (
            span
            for span, r in zip(self.inputs.spans(recipe), self.inputs.ranges, strict=True)
            if r[0][0] not in "iu"
        )
        magnitude = max((abs(end) for span in floats for end in span), default=1)
        if (number := abs(split(recipe.structure)[1])) > 10:
            hardness, magnitude = "large", max(magnitude, number)
        for key, (values, dtype) in outputs.items():
            rule, dtype = self.rule.for_output(key), self.rule.dtypes.get(key, dtype)
            floor = (
                0 if recipe.seed is None else accuracy.floor(dtype, self.inputs.scale, magnitude)
            )
            if recipe.structure in ("constant", "ties"):
                floor = max(floor, accuracy.drift(references[key], dtype, self._terms(values)))
            if recipe.structure == "constant":
                left = accuracy.remainder(references[key], dtype, self.inputs.scale, magnitude)
                floor = max(floor, left)
            if off := accuracy.deviation(values, dtype, references[key], rule, hardness, floor):
                found.append((off.excess / self._luck(values), key, off))
        if not found and any(values.size for values, _ in outputs.values()):
            raise NotApplicable("its reference has no finite element")
        excess, key, off = max(
            found, key=lambda item: item[0], default=(0, "", accuracy.Deviation(0))
        )
        figure = float(f"{excess:.3g}") if math.isfinite(excess) else None
        if excess <= 1:
            return Finding("passed", excess=figure)
        message = when + about(key if len(outputs) > 1 else "", off.message or "")
        at = (key, off.at) if outputs[key][0].size == references[key].size else None
        # Rounding errors grow with the values and with the length of a sum.
        is_magnified = {"large", "large-negative", "far", "length", "larger"} & {*recipe.checks}
        is_rounding = off.is_slight and is_magnified
        return Finding(
            "failed", message, weight="change" if is_rounding else None, excess=figure, at=at
        )

    def _but_for_ties(
        self, found: Finding, outputs: Outputs, references: References, when: str
    ) -> Finding:
        """Excuses tied indexes, and whatever moves as far when the inputs move by a rounding."""
        references = {name: values.copy() for name, values in references.items()}
        data = [a.host for a in self.bench._arrays if a._role == "input"]
        data += [tensors.to_numpy(own.first)[0] for own in self.own]
        outputs = {k: (ties.untied(v, references[k], data), d) for k, (v, d) in outputs.items()}
        if (found := self._compare(outputs, references, when)).status == "passed":
            return found
        try:
            nudged = [self._nudged(outputs, sign) for sign in (1, -1)]
        except Exception:
            return found

        is_huge = self.recipe.values == "huge"

        def within(most: float) -> Finding:
            settled = {
                k: (ties.settled(v, references[k], [n[k] for n in nudged], most, is_huge), d)
                for k, (v, d) in outputs.items()
            }
            return self._compare(settled, references, when)

        if (excused := within(math.inf)).status != "passed":
            return found
        # A structure lies on a step on purpose, so which way the head goes there is no luck.
        is_aimed = self.recipe.structure and self.recipe.values not in accuracy.MAGNIFYING
        is_step = is_aimed and within(0.01 * min(self.inputs.scale, 1)).status != "passed"
        return replace(found, weight="change") if is_step else excused

    def _nudged(self, outputs: Outputs, sign: int) -> References:
        rng = np.random.default_rng(0)
        for array in self.bench._arrays:
            if array._role == "input" and not array._dtype.is_integer:
                vars(array)["exact"] = array.exact * ties.nudge(rng, array.shape, array.dtype, sign)
        own = [own for own in self.own if is_float(own.live)]
        try:
            for each in own:
                factor = ties.nudge(rng, each.first.shape, str(each.first.dtype), sign)
                factor = each.first.new_tensor(factor) if tensors.is_torch(each.first) else factor
                tensors.assign(each.live, each.first * factor)
            return {name: values.copy() for name, values in self.runner.references(outputs).items()}
        finally:
            for each in own:
                tensors.assign(each.live, each.first)

    def _luck(self, output: NDArray[Any]) -> float:
        lowest = min((low for low, _ in self.inputs.spans(self.recipe)), default=None)
        lowest = min((r[1] for r in self.bench.ranges), default=-1) if lowest is None else lowest
        return _LUCK if output.size < _FEW and (self.own or lowest < 0) else 1.0

    def _terms(self, output: NDArray[Any]) -> float:
        """About how many numbers could have been summed for one element of this output."""
        inputs = [a for a in self.bench._arrays if a._role == "input"] + [o.live for o in self.own]
        shapes = [tuple(array.shape) or (1,) for array in inputs]
        longest = (max(*shape, math.prod(shape) / max(output.size, 1)) for shape in shapes)
        counts = (v for v in self.setup.params.values() if isinstance(v, int | np.integer))
        return float(max(longest, default=0) or max(counts, default=1))


def is_float(value: object) -> bool:
    return "float" in (name := str(getattr(value, "dtype", ""))) or "complex" in name
