"""A log's file gives its own numbers, however it was saved, or is refused by line."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rlrun import InputError
from rlrun.linear.stream.columns import Request, read_columns

TEMP = [20.5, -1.25, 20, 7]
LOAD = [3, 4, 1.5, 0]
CLEAN = "time,temp,load,note\n0,20.5,3,a\n1,-1.25,4,b\n2,2e1,1.5,\n3,7,0,d\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
R_TABLE = '"temp" "load" "note"\n"1" 20.5 3 "a b"\n"2" -1.25 4 NA\n"3" 20 1.5 "c"\n"4" 7 0 "d"\n'
R_CSV = '"","temp","load"\n"1",20.5,3\n"2",-1.25,4\n"3",20,1.5\n"4",7,0\n'


def read(text=None, names=("temp", "load"), encoding="utf-8", **options):
    if text is not None:
        Path("log.txt").write_bytes(text.encode(encoding))
    return [values.tolist() for values in read_columns(Path("log.txt"), Request(names, **options)).numbers.values()]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        EUROPEAN,
        EUROPEAN.replace(";", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("time,temp,load", "load2, TEMP,Load").replace("\n", "\r"),
        '"The load and temp, in\nMay"\nload\n\n' + CLEAN,
        "sep=;\nTitle;;;\n" + EUROPEAN.replace("\n2", "\n\n;;;\n  \n2") + ";;;\n\n",
        CLEAN.replace("20.5", '"20,5"').replace("-1.25", '"-1,25"').replace("1.5", '"1,5"').replace("b", '"b,\nc"'),
        CLEAN.replace("\n", ",\n").replace("note,", "note"),
        CLEAN.replace("note", "note,"),
        CLEAN.replace("time", "").replace("note", ""),
        CLEAN.replace("time", "note"),
        CLEAN.replace("time", "#").replace("\n1,", "\n#N/A,"),
        CLEAN.replace("note\n", "note\ns,°C,kg,\n"),
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        CLEAN.replace(",b", ',5" pipe'),
        f"```csv\n{CLEAN}```\n",
        R_TABLE,
        R_TABLE.replace('\n"', '\n"car'),
        R_TABLE.replace("a b", "a").replace('"', "").replace(" ", "\t"),
        R_CSV,
        R_CSV.replace('"",', ""),
        R_CSV.replace(",", ";").replace(".", ","),
    ],
)
def test_a_table_as_people_save_it(text):
    assert read(text) == [TEMP, LOAD]


@pytest.mark.parametrize(
    "options",
    [
        {"header": "time temp load"},
        {"header": "A log of temp and load\ntime temp load", "footer": 'the "end', "fmt": "%8.3f"},
        {"header": "time temp load", "delimiter": ","},
        {"header": "time, temp, load"},
        {"header": "time\ttemp\tload", "delimiter": "\t", "fmt": "%.3f"},
        {"header": "time temp load", "comments": ""},
        {},
        {"delimiter": ",", "fmt": "%g"},
    ],
)
def test_what_numpy_saves(options):
    np.savetxt("log.txt", np.column_stack([range(4), TEMP, LOAD]), **options)
    assert read(names=("temp", "load") if "header" in options else ("column2", "column3")) == [TEMP, LOAD]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_what_excel_saves(encoding):
    text = "temp °C\tcost €\ton\r\n20,5\t1.234,5\tTRUE\r\n7\t1.050\tFALSE\r\n"
    assert read(text, ("temp °C", "cost €", "on"), encoding) == [[20.5, 7], [1234.5, 1050], [1, 0]]


def test_what_pandas_saves_in_8000_columns():
    values = np.random.default_rng(0).normal(size=(3, 8000))
    pd.DataFrame(values).to_csv("log.txt")
    assert read(names=("0", "7999")) == values[:, [0, -1]].T.tolist()


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ('"temp"\n"1" 20\n"2" 21\n', {}, [20, 21]),
        ("# temp\n20.125\n21.500\n", {}, [20.125, 21.5]),
        ("temp\n20,5\n21\n", {}, [20.5, 21]),
        ("temp\nTrue\nfalse\n", {}, [1, 0]),
        ("a,temp\n0,950\n1,1.050\n", {}, [950, 1.05]),
        ("a;temp\n0;950\n1;1,050\n", {}, [950, 1.05]),
        ("a;temp\n0;950\n1;1.050\n", {"decimal": "comma"}, [950, 1050]),
        ("a;temp\n0;950\n1;1.050\n", {"decimal": "point"}, [950, 1.05]),
        ('a,temp\n0,"1,050"\n1,"-1,234,567"\n', {}, [1050, -1234567]),
        ("a;temp\n0;1\N{NO-BREAK SPACE}050,5\n1;2'000\n", {}, [1050.5, 2000]),
    ],
)
def test_one_column(text, options, expected):
    assert read(text, ("temp",), **options) == [expected]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Title\n\n" + CLEAN.replace("-1.25", ""), "Line 5, column temp, is empty"),
        (CLEAN.replace("0,20.5,3,a", "NA,NA,NA,NA"), "Line 2, column temp, holds 'NA'"),
        (CLEAN.replace("-1.25", "NaN"), "Line 3, column temp, holds 'NaN'"),
        (CLEAN.replace("-1.25", "1_0"), "holds '1_0'"),
        (CLEAN.replace("-1.25", "1.25-"), "holds '1.25-'"),
        ("# time temp\n1 20 500\n2 21 501\n", "Line 2 has 3 cells, but the header names 2"),
        (CLEAN.replace("-1.25", "12%"), "holds '12%'"),
        ("temp\n1\n2\n\n3\n", "Line 4 has no value"),
        ("time,temp,humid\n0,20,500\n1,501\n2,22,502\n", "Line 3 has 2 cells where 3 should be: '1,501'"),
        ("time,temp,humid\n0,20,500,\n1,501,\n2,22,502,\n", "Line 3 has 3 cells where 4"),
        (CLEAN.replace("1.5", "1,5"), "Line 4 has 5 cells where 4"),
        (CLEAN + "End of export\n", "Line 6 has 1 cells where 4"),
        ("time,temp\n1,20,5\n2,21,5\n", "Line 2 has 3 cells, but the header names 2"),
        ("# time temp\n0 20 500\n1 21 501\n", "Line 2 has 3 cells, but the header names 2"),
        ("# time (s) temp\n0 20\n1 21\n", "Line 2 has 2 cells where 3"),
        ("# temp outdoors\n# time temp\n0 20\n1 21\n", "Lines 1 and 2 could each be the header"),
        ("0,19\ntime,temp\n1,20\n2,21\n", "Line 1 holds data above the header"),
        ("0 20\n1 21\n", "Valid: column1, column2"),
        ('temp,note\n20,ok\n21,"\n22,"\n20,ok\n', "Line 3 opens a quote"),
        ('temp,note\n20,ok\n21,"open\n22,ok\n', "Line 3 opens a quote"),
        pytest.param("temp,note\n" + "20,ok\n" * 300 + '21,"\n' + "22,ok\n" * 30000, "Line 302", id="open for long"),
        ("day;temp;price\n0;950;12,5\n1;1.050;12,5\n", "Line 3, column temp, holds '1.050'.*env.decimal"),
        ("day\ttemp\tprice\n0\t1.000\t12,5\n1\t1.050\t12,5\n", "holds '1.000'.*env.decimal"),
        ("day\ttemp\n0\t950\n1\t1.050\n", "holds '1.050'.*env.decimal"),
        ("day\ttemp\n0\t950 \n1\t -1.050 \n", "holds '-1.050 '.*env.decimal"),
        ("day\ttemp\n0\t1.125\n1\t1,5\n", "holds '1.125'.*env.decimal"),
        ("temp\n950\n1.050\n", "holds '1.050'.*env.decimal"),
        ("day\ttemp\n0\t950\n1\t1,050\n", "holds '1,050'.*env.decimal"),
        ("day;temp;price\n0;950;12.5\n1;1,050;12.5\n", "holds '1,050'.*env.decimal"),
        (EUROPEAN.replace("-1,25", "1.5"), "Line 3, column temp, holds '1.5', .* ',' as its decimal mark"),
        (CLEAN + "Total,1,2,\n", "Line 6 says 'Total'"),
        ("day;temp\n1;20\n2;21\n3;22\n4;20\nSumme;83\n", "Line 6 holds 83, the sum"),
        (CLEAN.replace("temp", "tempo"), "Did you mean tempo?"),
        (CLEAN.replace("note", "temp"), "2 columns are called temp"),
        (CLEAN + "\0\0", "Line 6 is not text"),
        ("", "empty"),
        ("time,temp\n", "no rows"),
    ],
)
def test_a_doubtful_table_is_refused_by_line(text, words):
    with pytest.raises(InputError, match=words):
        read(text, ("temp",))
