"""What differs between the sides of a benchmark. Only what was observed, never a guess at why."""

import math
import statistics
from collections.abc import Iterable, Iterator, Sequence

from bench_action.results import counters
from bench_action.results.model import (
    CallProfile,
    Function,
    Gain,
    Launch,
    Location,
    Measurement,
    Results,
)
from bench_action.units import format_change, format_value, plural, some_of
from bench_action.verdict.changed_lines import changed_source

Match = tuple[Launch | None, Launch | None]

_MOST_PLACES = 5
_MOST_SENTENCES = 8
_RESOURCES = {
    "registers": ("registers", ""),
    "spill_bytes": ("register spills", " bytes"),
    "local_bytes": ("local memory", " bytes"),
    "private_bytes": ("private memory", " bytes"),
    "shared_bytes": ("shared memory", " bytes"),
}


def explain(
    base: Measurement, head: Measurement, base_side: Results, head_side: Results
) -> tuple[list[str], list[Location]]:
    """Sentences, the most telling first, and the head's lines that differ."""
    gains = _gains(head.profile) if head.profile else []
    tuned = tuning(base, head)
    if not (base.launches and head.launches):
        return gains + tuned, []
    if head.fingerprint and head.fingerprint == base.fingerprint:
        return ["The programs, launches and inputs are identical on both sides."], []
    matches = sorted(_matched(base.launches, head.launches), key=lambda m: -abs(_extra(m)))
    is_timed = all(launch.times for launch in (*base.launches, *head.launches))
    work = [match for match in matches if not _is_wait(match[0] or match[1])]
    waits = [match for match in matches if match not in work]
    matches, sentences = work, [*_waits(waits, head), *gains]
    # What is traced from outside has a name that tells nothing of its kernels.
    is_unnamed = head.launches[0].from_outside
    if is_timed and (len(matches) > 1 or is_unnamed) and not sentences:
        sentences += _largest_share(matches)
    elif is_unnamed and (edited := _edited(matches, base_side, head_side)):
        own = [gain for gain in head.profile.gains if _is_touched(gain)] if head.profile else []
        sentences = [f"The change edits the source of the kernel {some_of(edited)}."]
        sentences += map(_gained, own)
    sentences += [*tuned, *counters.moved(base.counters, head.counters)]
    places: list[Location] = []
    for old, new in matches:
        if old and new:
            sentences += _differences(old, new)
            sentence, found = changed_source(old, new, base_side, head_side)
            is_aside = is_unnamed and not found and (old, new) != matches[0]
            sentences += [sentence] if sentence and not is_aside else []
            places += [place for place in found if place not in places]
        elif new:
            sentences.append(f"{_name(new)} is a new launch: {_geometry(new)}.")
            places += [new.source] if new.source not in places else []
        elif old:
            sentences.append(f"{_name(old)} is no longer launched with {_geometry(old)}.")
    places += [new.source for old, new in waits if new and not old and new.source not in places]
    if not any(not (old and new) or _differs(old, new) for old, new in matches):
        differ = head.fingerprint and base.fingerprint
        rest = "; their order, arguments or inputs differ" if differ else ""
        if head.is_cuda and head.clock == "wall" and not differ:
            rest = ", and the wall clock takes the host's time too"
        sentences.append(f"The programs and launch sizes are the same on both sides{rest}.")
    sentences = list(dict.fromkeys(sentences))
    if (more := len(sentences) - _MOST_SENTENCES) > 1:
        sentences[_MOST_SENTENCES:] = [f"{more:,} further differences are not listed."]
    return sentences, places[:_MOST_PLACES]


def changed_places(
    base: Measurement, head: Measurement, base_side: Results, head_side: Results
) -> list[Location]:
    """The head's lines that differ, in the kernels that it launches."""
    places = []
    for old, new in _matched(base.launches, head.launches):
        if old and new:
            places += changed_source(old, new, base_side, head_side)[1]
        elif new and base.launches and new.kind in ("opencl", "cuda"):
            places.append(new.source)
    return list(dict.fromkeys(places))[:_MOST_PLACES]


def tuning(base: Measurement | None, head: Measurement) -> list[str]:
    """What each side's autotuners chose."""
    olds = base.tuning if base else {}
    return [
        f"{kernel} is tuned to {old} on the base, and to {new} on the head."
        if (old := olds.get(kernel, new)) != new
        else f"{kernel} is tuned to {new}{' on both sides' if kernel in olds else ''}."
        for kernel, new in head.tuning.items()
    ]


def _is_touched(gain: Gain) -> bool:
    return bool(gain.function.state in ("changed", "new") or gain.function.uses or gain.caller)


def _edited(matches: Sequence[Match], base: Results, head: Results) -> list[str]:
    pairs = ((old, new) for old, new in matches if old and new)
    return list({new.kernel: 0 for old, new in pairs if changed_source(old, new, base, head)[1]})


def _is_wait(launch: Launch | None) -> bool:
    return launch is not None and launch.kind == "wait"


def _waits(matches: Sequence[Match], head: Measurement) -> Iterator[str]:
    for old, new in matches:
        if new and (not old or new.count > old.count):
            place = _quoted(f"{new.source.file}:{new.source.line}")
            timed = ", so the host's time is now timed too" if head.waits and not old else ""
            yield f"A new synchronisation: {new.kernel} at {place} waits for the GPU{timed}."
        elif old and (not new or new.count < old.count):
            yield f"A synchronisation is gone: {old.kernel}."


def _name(launch: Launch) -> str:
    return f"A memory {launch.kernel}" if launch.kind == "copy" else launch.kernel


def counted(base: Measurement | None, head: Measurement) -> list[str]:
    """A sentence on its instruction counts, if there are any."""
    new, old = head.counts, base and base.counts
    if new is None:
        return []
    names = sorted({*new.values, *(old.values if old else ())}, key=_in_count_order)
    if old and old.size == new.size:
        moved = [(name, old.values.get(name, 0), new.values.get(name, 0)) for name in names]
        figures = [
            f"{name} {a:,} → {b:,}" + (f" ({format_change(b / a - 1)})" if a else "")
            for name, a, b in moved
            if a != b
        ] or [f"the same on both sides, {plural(new.values['instructions'], 'instruction')}"]
    else:
        figures = [f"{name} {new.values[name]:,}" for name in names if name in new.values]
    if new.tool == "Callgrind":
        return [f"Callgrind's count for one run: {figures[0]}."]
    size = ", ".join(f"{name}={value}" for name, value in new.size.items())
    is_same_code = set(new.kernels) == {launch.kernel for launch in head.launches}
    others = "" if is_same_code else f", where it launches {some_of(new.kernels)}"
    return [f"Oclgrind's counts at {size or 'full size'}{others}: {'; '.join(figures)}."]


def _gains(profile: CallProfile) -> list[str]:
    told = ((_gained(gain, profile.is_counted), *_hot_lines(gain)) for gain in profile.gains)
    return [sentence for sentences in told for sentence in sentences]


def _hot_lines(gain: Gain) -> Iterator[str]:
    places = [
        f"{'an edited' if x.is_edited else 'an unedited'} line ({_quoted(f'{x.file}:{x.line}')})"
        for x in gain.lines
    ]
    if places:
        yield f"{_quoted(gain.function.name)} gained most in {some_of(places)}."


def _gained(gain: Gain, is_counted: bool = False) -> str:
    whole = "the extra time, going by instructions" if is_counted else "the extra time"
    function = gain.function
    part = "nearly all" if gain.share >= 0.9 else f"about {round(gain.share * 20) * 5}%"
    callee = f", mostly in {_quoted(gain.callee)}" if gain.callee else ""
    told = f"{_placed(function)} has {part} of {whole}{callee}."
    if function.state is None:
        return told
    verb = {"changed": "edits", "new": "adds"}.get(function.state or "")
    if function.was:
        touch = f"{'edits it, and ' if verb else ''}renames it from {_quoted(function.was)}"
    elif verb:
        touch = f"{verb} it"
    elif function.uses:
        touch = f"edits {_placed(function.uses)}, which it uses"
    elif calls := gain.calls:
        touch = f"{'adds' if calls.state == 'new' else 'edits'} {_placed(calls)}, which it calls"
    elif caller := gain.caller:
        edited = _placed(caller)
        if caller.state == "same" and caller.uses:
            edited = f"{_placed(caller.uses)}, and so {edited}"
        touch = f"{'adds' if caller.state == 'new' else 'edits'} {edited}, which leads to it"
    else:  # what it calls may be compiled from something that the change edits
        touch = f"does not edit {_quoted(function.name)} itself" if callee else "does not edit it"
    return f"{told} The change {touch}."


def _placed(function: Function) -> str:
    source = function.source
    place = f" ({_quoted(f'{source.file}:{source.line}')})" if source else ""
    return _quoted(function.name) + place


def _quoted(text: str) -> str:
    return "`" + text.replace("`", "'") + "`"


def _in_count_order(name: str) -> tuple[bool, bool, str]:
    return name != "instructions", not name.startswith("global"), name


def _matched(base: Sequence[Launch], head: Sequence[Launch]) -> list[Match]:
    """Pair each kernel's launches: those of equal geometry first, the others in their order."""
    left: list[Launch] = list(base)
    matched: dict[int, Launch] = {}
    for is_strict in (True, False):
        for index, new in enumerate(head):
            fits = (
                at
                for at, old in enumerate(left)
                if old.kernel == new.kernel and (not is_strict or _geometry(old) == _geometry(new))
            )
            if index not in matched and (at := next(fits, None)) is not None:
                matched[index] = left.pop(at)
    kept: list[Match] = [(matched.get(index), new) for index, new in enumerate(head)]
    return kept + [(old, None) for old in left]


def _time(launch: Launch | None) -> float:
    return statistics.median(launch.times) if launch and launch.times else 0.0


def _extra(match: Match) -> float:
    return _time(match[1]) - _time(match[0])


def _largest_share(matches: Sequence[Match]) -> Iterator[str]:
    total = sum(map(_extra, matches))
    old, new = most = max(matches, key=lambda match: _extra(match) * total)
    launch = new or old
    if launch is None or not total:
        return
    same_name = sum((b or a or launch).kernel == launch.kernel for a, b in matches)
    name = _name(launch) + (f" ({_geometry(launch)})" if same_name > 1 else "")
    times = " → ".join(format_value(_time(side)) if side else "not launched" for side in (old, new))
    share = _extra(most) / total
    part = "all" if share > 0.995 else f"{share:.0%}"
    whole = "extra time" if total > 0 else "time saved"
    yield f"{name} accounts for {part} of the {whole}: {times}."


def _differs(old: Launch, new: Launch) -> bool:
    return old.code != new.code or any(_differences(old, new))


def _differences(old: Launch, new: Launch) -> Iterator[str]:
    changes = [
        f"{name} {a:,} → {b:,}{unit}"
        for field, (name, unit) in _RESOURCES.items()
        if (a := getattr(old, field)) is not None
        and (b := getattr(new, field)) is not None
        and a != b
    ]
    for (name, before), after in zip(_sizes(old).items(), _sizes(new).values(), strict=False):
        changes += [f"{name} {before} → {after}"] if before != after else []
    if old.scalars.keys() == new.scalars.keys():
        moved = (name for name, value in new.scalars.items() if value != old.scalars[name])
        changes += [f"argument {n} from {old.scalars[n]} to {new.scalars[n]}" for n in moved]
    if changes:
        yield f"{_name(new)}: {'; '.join(changes)}."
    olds, news = _flags(old.options), _flags(new.options)
    gone, added = [f for f in olds if f not in news], [f for f in news if f not in olds]
    if gone and added:
        yield f"Build options of {new.source.file}: {' '.join(gone)} → {' '.join(added)}."
    elif gone or added:
        verb = "added" if added else "removed"
        yield f"Build options of {new.source.file}: {' '.join(added or gone)} {verb}."


def _sizes(launch: Launch) -> dict[str, str]:
    """In the words of its runtime."""
    whole, group = launch.global_size, launch.local_size
    sizes = {"global size": _extents(whole), "local size": _extents(group)}
    if launch.kind == "copy":
        sizes = {"bytes": f"{whole[0]:,}" if whole else "0"}
    elif launch.kind == "cuda" and group and min(group) > 0:
        grid = [size // part for size, part in zip(whole, group, strict=False)]
        sizes = {"grid": _extents(grid), "block": _extents(group)}
        sizes |= {
            "warps": str(-(-math.prod(group) // 32)),
            "occupancy": f"{launch.occupancy or 0:.0%}",
        }
    return sizes | {"launches in a run": f"{launch.count:,}"}


def _flags(options: Iterable[str]) -> list[str]:
    """`-D NAME` as one word."""
    return " ".join(options).replace("-D ", "-D").split()


def _extents(size: Sequence[int] | None) -> str:
    return "×".join(map(str, size)) if size else "automatic"


def _geometry(launch: Launch) -> str:
    sizes = list(_sizes(launch).items())[: 2 if launch.local_size else 1]
    return ", ".join(f"{n} bytes" if name == "bytes" else f"{name} {n}" for name, n in sizes)
