"""Further checkouts of a clean head, so that several of its scripts can run at once."""

import contextlib
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from bench_action import git
from bench_action.errors import UserError
from bench_action.paths import entries_under
from bench_action.scratch import remove
from bench_action.variants.variant import Variant
from bench_action.variants.workspace import Workspace

_ROOM = 4  # times a copy's size must be free


@dataclass(frozen=True)
class Copies:
    """A copy has its original's name and folder name, so their workers share notes."""

    workspace: Workspace
    original: Variant
    commit: str
    size: int

    @classmethod
    def of(cls, workspace: Workspace, original: Variant, commit: str) -> "Copies | None":
        """Before anything runs there, or its record would have every folder as listed."""
        tops = (original.project.root, original.isolation.folder)
        entries = (entry for top in tops for entry in entries_under(top))
        with contextlib.suppress(OSError):
            size = sum(entry.stat(follow_symlinks=False).st_size for entry in entries)
            return cls(workspace, original, commit, size)
        return None

    @property
    def cost_s(self) -> float:
        return self.workspace.set_up_s[self.original.project.root]

    def make(self, stack: contextlib.ExitStack) -> Variant | None:
        """It is set up, and lasts as long as `stack`. `None` where that fails."""
        workspace, original = self.workspace, self.original
        with contextlib.suppress(OSError, UserError):
            if shutil.disk_usage(workspace.scratch).free < _ROOM * self.size:
                return None
            folder = Path(tempfile.mkdtemp(prefix="c", dir=workspace.scratch))
            stack.callback(remove, folder)
            root = folder / original.project.root.relative_to(workspace.scratch)
            git.check_out(workspace.address.root, self.commit, root)
            project = original.project.moved_to(root)
            isolation = replace(
                original.isolation,
                project=project,
                folder=Path(f"{root.parent}-own"),
                others=(*original.isolation.others, original.project.root),
            )
            loan = replace(original.loan, copied=(*original.loan.copied, *workspace.tree.untracked))
            copy = replace(original, project=project, isolation=isolation, loan=loan)
            return None if workspace.set_up(copy) else copy
        return None
