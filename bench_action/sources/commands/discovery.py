"""The commands that a variant's config has."""

import contextlib
from dataclasses import dataclass

from bench_action import files
from bench_action.config import Command
from bench_action.errors import UserError
from bench_action.results.model import Location, Placeholder, Rule
from bench_action.sources.model import Offer
from bench_action.variants.variant import Variant


@dataclass(frozen=True)
class Entry:
    variant: Variant
    command: Command

    @property
    def timeout(self) -> float:
        """Seconds for one run."""
        config = self.variant.project.config
        own = config.overrides_for(self.command.id).timeout or self.command.timeout
        return own or config.timeout


def offers(variant: Variant) -> list[Offer]:
    project, lines = variant.project, []
    with contextlib.suppress(UserError):
        text = files.read_text(project.root / project.config_name).split("\n")
        lines = [n for n, line in enumerate(text, 1) if line.lstrip().startswith("[[command]]")]
    tag, found = project.config.default_tag, []
    for index, command in enumerate(project.config.command):
        spec = Placeholder(
            id=command.id,
            command=command.id,
            declared=Rule(),
            group=command.group,
            tags=command.tags,
            opt_in=tag is not None and tag not in command.tags,
            source=Location(file=project.config_name, line=lines[index] if lines[index:] else 1),
        )
        found.append(Offer(spec, variant, Entry(variant, command)))
    return found
