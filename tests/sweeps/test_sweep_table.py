"""`table.csv` as people save it again, and names that must stay text."""

import csv
import io
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from sweep_tools import contents

from iclnb import KernelLearner, LinearAttention, Problem, predict, read_sweep, sweep
from iclnb.sweeps.columns import FORMAT_VERSION, NAMES, PARAMETERS, RESULTS
from iclnb.sweeps.table import parse, rows_of, table_of, to_bytes

PROBLEM = Problem(d=4, n_tasks=3, n_prompts=40, context=16, noise=1 / 3)
LEARNERS = [KernelLearner(features=None, name="NA"), LinearAttention(name='a, "b"; σ')]
OVER = {"ridge": [10**-2.5, 10**-4.5, 0.1]}


def run(out, over=OVER):
    return sweep(PROBLEM, LEARNERS, over, [0], out=out, n_test=16)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    out = tmp_path_factory.mktemp("original")
    return out, run(out)


@pytest.fixture
def path(original, tmp_path):
    return shutil.copytree(original[0], tmp_path / "run") / "table.csv"


def through_pandas(edit=lambda frame: frame, **options):
    return lambda path: edit(pd.read_csv(path)).to_csv(path, **{"index": False} | options)


def as_cells(edit, **dialect):
    def save(path):
        text = io.StringIO()
        lines = list(csv.reader(io.StringIO(path.read_text("utf-8"))))
        csv.writer(text, **dialect).writerows(edit(lines))
        path.write_bytes(text.getvalue().encode())

    return save


def with_cell(line, column, text):
    def edit(lines):
        lines[line - 1][lines[0].index(column)] = text
        return lines

    return as_cells(edit)


SAVED_AGAIN = {
    "pandas": through_pandas(),
    "with its index": through_pandas(index=True),
    "byte-order mark": through_pandas(encoding="utf-8-sig", lineterminator="\r\n"),
    "semicolons": through_pandas(sep=";"),
    "decimal commas": through_pandas(sep=";", decimal=","),
    "tabs": through_pandas(sep="\t"),
    "all quoted": through_pandas(quoting=csv.QUOTE_ALL),
    "reversed": through_pandas(lambda frame: frame.iloc[::-1, ::-1]),
    "nine digits": through_pandas(float_format="%.9g"),
    "six digits": through_pandas(float_format="%.5E"),
    "nine decimals": through_pandas(float_format="%.9f"),
    "empty rows": as_cells(lambda rows: [*rows[:3], [], [""] * len(rows[0]), *rows[3:], []]),
    "totals": as_cells(lambda rows: [*rows, ["  "], ["Total", "", "", "48"]]),
    "one decimal comma": with_cell(4, "ridge", "0,1"),
    "empty columns": as_cells(lambda rows: [[*row, "", ""] for row in rows]),
    "padded": as_cells(lambda rows: [[f"{cell} " for cell in row] for row in rows]),
    "title": as_cells(lambda rows: [["My runs; by method"], [], *rows]),
    "wide title": as_cells(lambda rows: [["Runs", *[""] * 30], *rows], delimiter=";"),
    "separator line": as_cells(lambda rows: [["sep=", ""], *rows], delimiter=";"),
    "capitals": as_cells(lambda rows: [[name.upper() for name in rows[0]], *rows[1:]]),
    "words": through_pandas(lambda f: f.rename(columns=lambda c: c.replace("_", " ").title())),
    "carriage returns": through_pandas(lineterminator="\r"),
    "joined with itself": as_cells(lambda rows: rows + rows),
}


@pytest.mark.parametrize("form", SAVED_AGAIN)
def test_a_table_that_was_saved_again_reads_the_same_and_grows(form, original, path, computed):
    SAVED_AGAIN[form](path)
    before = contents(path.parent)
    rounded = (
        {"rtol": 1e-5, "atol": 1e-9} if "digits" in form or "nine" in form else {"rtol": 1e-12}
    )
    assert_frame_equal(run(path.parent), original[1], **rounded)
    assert not computed and contents(path.parent) == before

    sweep(PROBLEM, LEARNERS[0], {"ridge": [7]}, out=path.parent)
    assert_frame_equal(run(path.parent), original[1], **rounded)
    assert len(computed) == 1 and len(read_sweep(path.parent)) == 13


def test_a_users_columns_and_notes_survive(path):
    frame = pd.read_csv(path)
    frame.insert(1, "note", [f"007, run {n}" for n in range(len(frame))])
    frame.loc[len(frame), "note"] = "a remark on a line of its own"
    frame.to_csv(path, index=False, sep=";")
    sweep(PROBLEM, LEARNERS[0], {"ridge": [1e-9]}, out=path.parent)
    after = pd.read_csv(path)
    assert list(after) == list(frame)
    assert_frame_equal(after.dropna(subset="note").reset_index(drop=True), frame, rtol=1e-12)
    assert set(read_sweep(path.parent).note) == {"", *frame.note[:-1]}


def test_a_title_and_a_column_in_capitals_beside_ours_survive(path):
    as_cells(lambda rows: [["My runs"], [*rows[0], "D"], *([*r, "13"] for r in rows[1:])])(path)
    sweep(PROBLEM, LEARNERS[0], {"ridge": [7]}, out=path.parent)
    table = read_sweep(path.parent)
    assert (
        set(table.d) == {4} and set(table.D) == {"13", ""} and "My runs" in path.read_text("utf-8")
    )


def test_a_row_is_known_by_its_key_however_its_numbers_were_rounded(tmp_path, computed):
    problem = Problem(d=32, n_tasks=64, n_prompts=1040, context=128, ridge=4e-5)
    problems = [problem, problem.replace(n_prompts=1023.4, ridge=1e-9)]
    stored = sweep(problems, LinearAttention(), {}, out=tmp_path)
    through_pandas(lambda frame: frame.round(4).round({"n_prompts": 0}))(tmp_path / "table.csv")
    again = sweep(problems, LinearAttention(), {}, out=tmp_path)
    assert_frame_equal(again, stored, atol=1e-4, rtol=0)
    assert list(again.ridge) == [4e-5, 1e-9] and len(computed) == 2

    lookalikes = [problem.replace(ridge=0), problem.replace(n_prompts=1023, ridge=0)]
    found = sweep(lookalikes, LinearAttention(), {}, out=tmp_path).generalization
    assert list(found) == [predict(each, LinearAttention()).generalization for each in lookalikes]
    assert found[0] == pytest.approx(36.8, abs=0.05)


AMBIGUOUS = {
    "no header": (as_cells(lambda rows: rows[1:]), "no line names the columns"),
    "no key": (through_pandas(lambda f: f.drop(columns="key")), "no column 'key'"),
    "cut key": (with_cell(3, "key", "k12"), "line 3 has 'k12' as its key"),
    "merge": (as_cells(lambda rows: [*rows[:2], ["======="], *rows[2:]]), "line 3 is a merge"),
    "UTF-16": (through_pandas(encoding="utf-16"), "not UTF-8"),
    "no teacher": (through_pandas(lambda f: f.drop(columns="teacher")), "no column 'teacher'"),
    "no ridge": (through_pandas(lambda f: f.drop(columns="ridge")), "no column 'ridge'"),
    "two of m": (as_cells(lambda rows: [[*r, r[14]] for r in rows]), "two columns named 'm'"),
    "method": (with_cell(4, "method", "exact"), "line 4 has 'exact' as its method"),
    "half a seed": (with_cell(5, "seed", "0.5"), "line 5 .* whole number"),
    "no seed": (with_cell(5, "seed", ""), "line 5 needs a seed"),
    "thousands": (with_cell(2, "n_prompts", "1,200"), "line 2 has '1,200'.*thousands"),
    "no size": (with_cell(2, "d", ""), "line 2 .* its d"),
    "conflict": (
        as_cells(lambda rows: [*rows, [*rows[1][:10], "9", *rows[1][11:]]]),
        "lines 2 and 14 give different results",
    ),
    "another's name": (with_cell(2, "learner", LEARNERS[1].name), "was stored for NA"),
    "renamed": (with_cell(2, "learner", "1.1"), "learner '1.1'.*change it back"),
}


@pytest.mark.parametrize("form", AMBIGUOUS)
def test_an_ambiguous_table_is_refused_with_its_cause(form, path):
    save, cause = AMBIGUOUS[form]
    save(path)
    before = contents(path.parent)
    with pytest.raises(ValueError, match=f"table.csv.*{cause}"):
        run(path.parent, {"ridge": [7, *OVER["ridge"]]})
    assert contents(path.parent) == before


AWKWARD_NAMES = ["=1+1", "+a", "-a", "@a", "NA", "None", "TRUE", "1.10", "1e3", "inf", "May 1"]
AWKWARD_NAMES += ["a\rb", "a\r\nb", "\ta", " a", "a ", "'a", "50%41", "<<<<<<< a"]


def test_names_stay_text(tmp_path, computed):
    learners = [LinearAttention(name=name) for name in AWKWARD_NAMES]
    sweep(PROBLEM, learners, {}, out=tmp_path)
    stored = pd.read_csv(tmp_path / "table.csv")
    assert all(name.startswith("'") and name.isprintable() for name in stored.learner)
    stored.to_csv(tmp_path / "table.csv", index=False)
    assert list(sweep(PROBLEM, learners, {}, out=tmp_path).learner) == AWKWARD_NAMES
    assert list(read_sweep(tmp_path).learner) == sorted(AWKWARD_NAMES)
    assert len(computed) == len(learners)


TEXT = st.text(min_size=1, max_size=6) | st.sampled_from(AWKWARD_NAMES)
FIXED = {"method": "simulation", "n_test": 2, "sampler": "prompts", "written_by": "iclnb 1"}
ROWS = st.fixed_dictionaries(
    dict.fromkeys(NAMES, TEXT)
    | dict.fromkeys(PARAMETERS, st.floats(min_value=0, max_value=1e300) | st.just(np.inf))
    | dict.fromkeys(RESULTS, st.floats(allow_nan=False))
    | {"seed": st.integers(0, 2**70), "key": st.integers(0, 2**64 - 1).map("k{:016x}".format)}
).map(lambda row: row | FIXED | {"format_version": FORMAT_VERSION})


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(
    rows=st.lists(ROWS, min_size=1, max_size=3, unique_by=lambda row: row["key"]),
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    order=st.randoms(use_true_random=False),
)
def test_any_rows_survive_being_written_and_saved_again(rows, separator, encoding, order):
    frame = pd.read_csv(io.BytesIO(to_bytes(table_of(rows))))
    frame = frame[order.sample(list(frame), frame.shape[1])]
    read = rows_of(parse(frame.to_csv(sep=separator, index=False).encode(encoding)))
    assert {row["key"]: row for row in read} == {row["key"]: row for row in rows}
