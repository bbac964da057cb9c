"""What a shell, a runtime or cargo prints when a program crashes."""

import re

_SIGNALS = "Segmentation fault|Aborted|Abort trap|Bus error|Illegal instruction"
_FROM_BASH = r"(?:\S++: line \d++: ++\d++ )"

# Each pattern stands under words that it needs, which are much quicker to look for.
_CERTAIN = {
    "(core dumped)": r"\(core dumped\)",
    **{
        word: rf"^{_FROM_BASH}{word}|^{word}(?:: \d++)? *+$"
        for word in (*_SIGNALS.split("|"), "Floating point exception")
    },
    "terminate called": r"terminate called (?:after|without)",
    "libc++abi": r"libc\+\+abi(?:\.dylib)?: terminating",
    "Sanitizer": r"==ERROR: \w{1,20}Sanitizer",
    "error: bench failed": r"error: bench failed",
    "process didn't exit": r"process didn't exit successfully",
    "FATAL ERROR: ": r"^FATAL ERROR: .{0,200}out of memory",
    "A fatal error has": r"^# A fatal error has been detected",
}
# A program may log these and go on.
_LIKELY = {
    "Traceback (most": r"Traceback \(most recent call last\):\n(?: .*+\n)*+(?P<cause>.*)",
    "panicked at": r"thread '.{1,200}?' (?:\(\d++\) )?panicked at",
    "Killed": rf"^{_FROM_BASH}Killed|^Killed(?:: 9)? *+$",
    "Node.js v": r"^Node\.js v\d[\d.]*+ *+$",
    "Exception in thread": r'^Exception in thread "main"',
    "Assertion ": r": Assertion .{1,500}? failed\. *+$",
    "Process completed": r"Process completed with exit code [1-9]",
}


def find(text: str, ran_to: int) -> str | None:
    """The line that shows a crash. Up to `ran_to`, the program is known to have gone on."""
    for patterns, start in ((_CERTAIN, 0), (_LIKELY, ran_to)):
        for words, pattern in patterns.items():
            if text.find(words, start) < 0:
                continue
            if match := re.compile(pattern, re.MULTILINE).search(text, start):
                at = match.start("cause" if match.groupdict().get("cause") else 0)
                before = text[max(0, at - 100) : at].rpartition("\n")[2]
                return " ".join((before + text[at : at + 200].partition("\n")[0]).split())
    return None
