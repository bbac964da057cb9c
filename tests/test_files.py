import pytest

from bench_action import files

TEXT = "name,value,unit\ncafé ±,1,µs\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        *((mark, name) for mark in ("", "\ufeff") for name in ("utf-8", "utf-16-le", "utf-16-be")),
        ("\ufeff", "utf-32-le"),
        ("", "cp1252"),
    ],
)
def test_text_opens_however_it_was_saved(mark, encoding, ending):
    assert files.decode((mark + TEXT.replace("\n", ending)).encode(encoding)) == TEXT


@pytest.mark.parametrize(
    ("data", "text"), [(b"", ""), (b"caf\xe9 \x81", "café \ufffd"), (b"\xef\xbb", "ï»")]
)
def test_any_bytes_give_text(data, text):
    assert files.decode(data) == text
