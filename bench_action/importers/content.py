"""Sorts one text into the parts that formats recognise, and accounts for the rest."""

from typing import Any

from bench_action.importers import cargo, crashes, data_js, formats, go, google, scan, triton
from bench_action.importers.builder import Builder, Malformed, Truncated, Unusable
from bench_action.results.model import Results

_READ = "\n\0\n"
"""Marks the place in the text where a document was taken out."""


class Content:
    """Raises `Malformed` where results are damaged."""

    def __init__(self, text: str) -> None:
        self._documents: list[tuple[formats.Document, Any]] = []
        self._damage: Malformed | None = None
        rest = self._without_documents(google.without_logs(text))
        self._targets = [
            (target, [format for format in formats.TEXT if format.recognises(target.output)])
            for target in cargo.targets(rest)
        ]
        if self.tool:
            return
        if table := next((format for format in formats.TABLES if format.recognises(rest)), None):
            self._targets = [(cargo.Target("", rest), [table])]
        elif self._damage and scan.RESULT_WORDS.search(text):
            raise self._damage
        elif self._damage:
            cause = f"is in an unknown format, or truncated: {self._damage}"
            raise Unusable(f"{cause}. Check what wrote it")

    @property
    def tool(self) -> str | None:
        """The name of the first format in it."""
        names = [format.NAME for format, _ in self._documents[:1]]
        names += [format.NAME for _, found in self._targets for format in found]
        return names[0] if names else None

    @property
    def history(self) -> Any:
        return next((document for format, document in self._documents if format is data_js), None)

    def read(self, builder: Builder) -> None:
        if not self.tool:
            return
        for format, document in self._documents:
            format.read(document, builder)
            builder.tools[format.NAME] = None
            builder.from_json.add(format.NAME)
        failures = builder.failures
        for target, found in self._targets:
            builder.target = target.name
            crash = _read_target(target, found, builder)
            # cargo prints its error under its last target, whichever of them failed.
            if crash and builder.failures == failures:
                program = "cargo bench" if target.name or "bench failed" in crash else self.tool
                builder.fail(program, f"its output shows a crash: {crash}")
            elif target.name and not (found or _READ in target.output or target.is_silent):
                builder.unreadable(target.name, "its harness is none that bench-action reads")
        builder.target = ""

    def _without_documents(self, text: str) -> str:
        rest: list[str] = []
        events: list[str] = []
        try:
            for document, source in scan.pieces(text):
                if document is None:
                    rest.append(source)
                elif (output := go.output_of(document)) is not None:
                    events.append(output)
                elif format := next((f for f in formats.JSON if f.recognises(document)), None):
                    self._documents.append((format, document))
                    rest.append(_READ)
                else:
                    rest.append(source)
        except Malformed as error:
            if self._documents or any(events):
                raise
            self._damage = error  # perhaps only a log, beside results that are text
            return text
        return "".join(events) or "".join(rest)


def finish(builder: Builder) -> Results:
    if list(builder.tools) == [triton.NAME] and not (builder.can_gate() or builder.failures):
        raise Unusable(
            "is in an unknown format, or is a table of Triton's with no unit to say which way is "
            "better. For such a table, pass --better, or give it a `ylabel` such as ms or TFLOPS"
        )
    return builder.results()


def _read_target(target: cargo.Target, found: list[formats.Text], builder: Builder) -> str | None:
    """Returns the line that shows a crash, if there is one."""
    text = target.output
    ran_to = max(text.rfind(_READ), 0)
    if not (found or target.name):  # such as a build's log
        return crashes.find(text[ran_to:], 0) if _READ in text else None
    for format in found:
        builder.tools[format.NAME] = None
        builder.is_repeat_of_json = format.NAME in builder.from_json
        try:
            ran_to = max(ran_to, format.read(text, builder))
        except Truncated:
            if not crashes.find(text, ran_to):
                raise
        builder.is_repeat_of_json = False
    return crashes.find(text, ran_to)
