import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from launcher import environments, log
from launcher.log import LaunchError
from launcher.requirements import gather


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_and_their_includes_become_one_text(tmp_path, encoding):
    (tmp_path / "ci").mkdir()
    (tmp_path / "ci/a b.txt").write_text("torch==2.9.1  # pinned\r\n-r ../b.txt\r\n", encoding)
    (tmp_path / "b.txt").write_text("\ncupy \\\n  --hash=sha256:00\n--requirement=ci/a b.txt")
    text = gather("./ci/a b.txt\n  jax[cuda]>=0.4 \n", tmp_path, tmp_path)
    assert text == "torch==2.9.1\ncupy \\\n--hash=sha256:00\njax[cuda]>=0.4\n"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("missing.txt", "not a file in the checkout"),
        ("link.txt", "not a file in the checkout"),
        ("-r ../outside.txt", "not a file in the checkout"),
        ("-e .", "`setup`"),
        (".[test]", "`setup`"),
    ],
)
def test_what_cannot_be_cached_or_lies_outside_is_refused(tmp_path, line, words):
    workspace = tmp_path / "workspace"
    workspace.mkdir()
    (tmp_path / "outside.txt").write_text("six")
    (workspace / "link.txt").symlink_to(tmp_path / "outside.txt")
    with pytest.raises(LaunchError, match=words):
        gather(line, workspace, workspace)


@given(st.text("-r e#.tx/\\\n=@a\0", max_size=20))
def test_any_text_is_gathered_or_refused(tmp_path_factory, text):
    folder = tmp_path_factory.getbasetemp()
    try:
        gathered = gather(text, folder, folder)
    except LaunchError:
        return
    assert gather(gathered, folder, folder) == gathered


def test_an_environment_is_installed_once_and_never_by_half(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache é"))
    python = environments.find_python()
    wheel = tmp_path / "tiny-1-py3-none-any.whl"
    wanted = f"--no-index\ntiny @ {wheel.as_uri()}\n"
    with pytest.raises(LaunchError, match="pip's log"):
        environments.provide(python, "tiny", wanted, python.sites)

    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tiny.py", "print('imported')")
        archive.writestr(
            "tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1"
        )
        archive.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr("tiny-1.dist-info/RECORD", "")
    folder = environments.provide(python, "tiny", wanted, python.sites)
    # pytest stands for what the workflow itself installed.
    assert log.output_of([folder / "bin/python", "-c", "import tiny, pytest"]) == "imported"
    capfd.readouterr()
    assert environments.provide(python, "tiny", wanted, python.sites) == folder
    assert capfd.readouterr().out == ""
