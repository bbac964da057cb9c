"""What Gungraun prints, and iai-callgrind and iai before it."""

import re

from bench_action.importers import crashes, gungraun, identity
from bench_action.importers.builder import Builder, Truncated
from bench_action.results.quantities import NUMBER, number

NAME = gungraun.NAME

_TITLE = r"(\w{1,200}+)((?:::[\w#]++){1,20}+(?: \w++(?=:| *+$))?)"
_MARK = re.compile(
    r"^[ |] (?:Instructions|Total bytes|Errors): ++\d++(?:\||.*\n  L1 )", re.MULTILINE
)
_HEADER = re.compile(rf"{_TITLE}(?:[ :](.*))?")
_SURE_HEADER = re.compile(rf"^{_TITLE}.*\n[ |][ =](?:=====|\w[\w +-]*+:)", re.MULTILINE)
_TOOL = re.compile(r"======= (\w++) =")
# The value after the bar is from the run before. iai has none.
_METRIC = re.compile(rf"[ |] ([A-Z][\w +-]{{1,30}}+): ++({NUMBER})(\|| ++\(| *+$)")
_PART = re.compile(r"## (?:pid|Total|N/A)")
_FRAGMENT = re.compile(r"\|(?:N/A|[\d.]++) ++\(")


def recognises(text: str) -> bool:
    words = ("Instructions:", "Total bytes:", "Errors:")
    return any(word in text for word in words) and bool(_MARK.search(text))


def read(text: str, builder: Builder) -> int:
    # Log lines may begin with a module's path too, though hardly with the benchmarks' own crate.
    crates = {match[1] for match in _SURE_HEADER.finditer(text)}
    has_bars = bool(_FRAGMENT.search(text))
    found: list[tuple[identity.Case, gungraun.Values]] = []
    tool = above = ""
    is_in_parts = is_comparison = is_awaiting = False
    for line in text.split("\n"):
        header, metric = _HEADER.fullmatch(line), _METRIC.search(line)
        if banner := _TOOL.search(line):
            tool, is_in_parts, is_comparison = banner[1].lower(), False, False
        elif "Comparison with " in line:
            is_comparison = True  # another benchmark's values, or this one's again
        elif _PART.search(line):
            is_in_parts = is_awaiting = True  # each thread or process, and last their total
        elif metric and (metric[3] == "|" or not has_bars):
            is_awaiting = False
            if not is_comparison:
                if not found or ((tool, metric[1]) in found[-1][1] and not is_in_parts):
                    found.append(
                        (identity.Case("" if has_bars else above.strip(), builder.target), {})
                    )
                found[-1][1][tool, metric[1]] = number(metric[2])
        elif header and not is_awaiting and (not crates or header[1] in crates):
            arguments = (header[3] or "").strip()
            found.append((identity.Case(header[1] + header[2], builder.target, arguments), {}))
            tool, is_in_parts, is_comparison = "", False, False
        elif found and not is_comparison and "N/A|" not in line and _FRAGMENT.search(line):
            if is_in_parts:  # the value so far is only a part of the total
                found[-1][1].clear()
            builder.unreadable(found[-1][0].name, unit="instructions")
        elif line[:1].strip():
            above = line
    cases = list(dict.fromkeys(case for case, _ in found))
    scopes = dict(zip(cases, identity.scopes(cases), strict=True))
    for case, values in found:
        gungraun.add(case.name, values if case.name else {}, builder, scopes[case])
    end = max(text.rfind("|"), text.rfind("Estimated Cycles:"), 0)
    if found and found[-1][0].name and not found[-1][1] and (crash := crashes.find(text, end)):
        builder.fail(found[-1][0].name, f"it crashed: {crash}")
    if has_bars and re.match(r"[ |] \w[^|]*$", text[text.rfind("\n") + 1 :]):
        raise Truncated("its last line stops short")
    return end
