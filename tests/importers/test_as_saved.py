"""Files as people save them read like clean ones."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench_action import importers
from bench_action.errors import UserError
from bench_action.results.model import Results
from tests.importers.support import SAMPLES, read, values
from tests.support import CPU, measured

OURS = Results(benchmarks=[measured("café", [[1.0, 2.0]])], device=CPU).model_dump_json(indent=1)
LOG = '+ make bench\n[ 50%] Building\n{"level": "info", "msg": "starting"}\n{braces} [1] Done\n'


def each_line(form):
    return lambda text: "".join(form.format(line) + "\n" for line in text.splitlines()).encode()


WAYS = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 BE": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "PowerShell's code page": lambda text: (
        text.replace("é", "\0").encode().decode("cp437").replace("\0", "é").encode("utf-16")
    ),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
    "colour": each_line("\x1b[1;32m{}\x1b[0m\x1b[K"),
    "GitHub's log": each_line("2025-01-02T03:04:05.6789012Z {}"),
    "trailing spaces": each_line("{}  "),
    "a web page": lambda text: text.replace(" ", "\u00a0").encode(),
    "log lines before": lambda text: (LOG + text).encode(),
    "blank lines": lambda text: f"\n\n{text}\n\n \n".encode(),
    "a fence": lambda text: f"```\n{text}\n```\n".encode(),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_format_survives(way, tmp_path):
    for name, text in {**SAMPLES, "ours": OURS}.items():
        path = tmp_path / "résultats finaux"
        path.write_bytes(WAYS[way](text))
        assert importers.load(path).by_id() == read(text), name
        assert read(path.read_bytes()) == read(text), name


@pytest.mark.parametrize(
    "text",
    [
        "name,value,unit\nparse,1234.5,ns\nparse,2,ns\n",
        "name;value;unit\nparse;1234,5;ns\nparse;2;ns\n",
        "name;value;unit\nparse;1.234,5;ns\nparse;2;ns\n",
        "name;value;unit\nparse;1\u00a0234,5;ns\nparse;2;ns\n",
        "name;value;unit\nparse;1234.5;ns\nparse;2;ns\n",
        "name;value;unit\nparse;1,2345E+03;ns\nparse;0,002;us\n",
        'name,value,unit\nparse,"1,234.5",ns\nparse,2,ns\n',
        'name,value,unit\nparse,"1234,5",ns\nparse,2,ns\n',
        "name\tvalue\tunit\nparse\t1234.5\tns\nparse\t2\tns",
        "sep=;\nNightly run, March;;\n;;\nName;Value;Unit\nparse;1234,5;ns\n;;\nparse;2;ns\n",
        ',"Unit", "Value" ,"Name",note\n0,ns, 1234.5, parse ,x\n1,ns,2,parse\n',
        "name,value,unit\nparse,1234.5,ns\nname,value,unit\nparse,2,ns\nTotal,1236.5,\n",
        "name,value,unit\nparse,1234.5,ns\nparse,,ns\n# again\nparse,2,ns\n",
        "parse,1234.5,ns\nparse,2,ns\n",
    ],
)
def test_spreadsheets_csv(text):
    assert {id: b.runs for id, b in read(text).items()} == {"parse": [[1234.5, 2]]}


def test_a_tools_own_csv_survives_a_spreadsheet():
    text = SAMPLES["fluxbench.csv"]
    assert read(text.replace(",", ";").replace(".", ",").replace("6400", "6.400")) == read(text)
    assert read(f"{text}Total,,,,900.00{',0' * 13}\n") == read(text)
    mixed = SAMPLES["nanobench.csv"].replace("4096", "4.096").replace(";0.", ";0,")
    with pytest.raises(UserError, match="not a number like the others"):
        read(mixed)


def test_csvs_runs_and_directions():
    found = read("name,value,unit,run,better\na,3,x,10,higher\na,1,x,9,higher\na,2,x,9,higher\n")
    assert (found["a"].runs, found["a"].better) == ([[1, 2], [3]], "higher")


def test_one_name_in_two_units_is_two_metrics():
    assert values(read("name,value,unit\na,8,B\na,1,us\n")) == {"a:B": 8, "a": 1000}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ('a,"1,234",ns', "line 2, '1,234' can be read in two ways"),
        ("a,1,5,ns", "line 2 has 4 cells"),
        ("a,1,ns\na,12", "line 3 has 2 cells"),
        ("a,1,ns\na,#DIV/0!,ns", "line 3, '#DIV/0!' is not a number"),
        ('a,"1,5",ns\na,2.5,ns', "line 3, '2.5' is not a number like the others"),
        (",1,ns", "line 2 has no name"),
        ('"a,1,ns', "is not CSV"),
    ],
)
def test_csv_is_never_guessed_at(rows, cause):
    with pytest.raises(UserError, match=cause):
        read(f"name,value,unit\n{rows}\n")


@given(
    st.lists(st.integers(0, 10**11), min_size=1, max_size=5), st.sampled_from([",.", ".,", " ,"])
)
def test_grouped_numbers_keep_their_value(cents, marks):
    spelt = [f"{c / 100:,.2f}".translate(str.maketrans(",.", marks)) for c in cents]
    text = "name;value;unit\n" + "".join(f"a;{number};ns\n" for number in spelt)
    assert read(text)["a"].runs == [[c / 100 for c in cents]]


def test_names_that_look_alike_are_one():
    text = "name,value,unit\ncafé x,1,ns\ncafe\u0301\u00a0x ,2,ns\n"
    assert {id: b.runs for id, b in read(text).items()} == {"café x": [[1, 2]]}
