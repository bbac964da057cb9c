import pytest

from bench_action import files

TEXT = "name,value,unit\ncafé ±,1,µs\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        *((mark, name) for mark in ("", "\ufeff") for name in ("utf-8", "utf-16-le", "utf-16-be")),
        ("\ufeff", "utf-32-le"),
    ],
)
def test_text_opens_however_it_was_saved(mark, encoding, ending):
    assert files.decode((mark + TEXT.replace("\n", ending)).encode(encoding)) == TEXT


@pytest.mark.parametrize(
    ("data", "text"),
    [(b"", ""), (b"caf\xc3\xa9 \xff", "café \ufffd"), (b"a\xef\xbb", "a\ufffd")],
)
def test_any_bytes_give_text(data, text):
    assert files.decode(data) == text
