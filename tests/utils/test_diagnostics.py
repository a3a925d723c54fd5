"""Diagnostic codes, their messages and their warnings."""

import pytest

from analysis_lib.utils.diagnostics import Code, Diagnostic, InputWarning, emit_warnings

WARNING = Diagnostic(Code.UNLISTED_SPECIMENS, {"specimens": ["m1"]})
INFO = Diagnostic(Code.COMPENSATED, {"count": 2})
DETAIL = Diagnostic(Code.ENCODING, {"encoding": "utf-8"})


def test_code_has_no_aliases():
    # A member with the same severity, template and setting as an earlier one becomes its alias.
    assert [name for name, code in Code.__members__.items() if code.name != name] == []


@pytest.mark.parametrize(
    ("diagnostic", "expected"),
    [
        pytest.param(WARNING, "The sheet has no row for m1.", id="list of one"),
        pytest.param(
            Diagnostic(Code.MISSING_MARKER, {"marker": "CD4", "specimens": ["m1", "m2"]}),
            "CD4 is missing from m1 and m2.",
            id="list of two",
        ),
        pytest.param(DETAIL, "The encoding is utf-8 (`encoding`).", id="setting"),
        pytest.param(
            Diagnostic(Code.NO_HEADER, specimens=("m1", "m2")),
            "In m1 and m2: There is no header (`header`).",
            id="subset of specimens",
        ),
        pytest.param(
            Diagnostic(Code.UNREADABLE_FILE, {"cause": "m4.csv is empty."}),
            "Skipped: m4.csv is empty.",
            id="field with final period",
        ),
    ],
)
def test_format_message_fills_template(diagnostic, expected):
    assert diagnostic.format_message() == expected


def test_format_message_can_omit_setting():
    assert DETAIL.format_message(with_setting=False) == "The encoding is utf-8."


def test_emit_warnings_skips_lower_severities():
    with pytest.warns(InputWarning) as records:
        emit_warnings([DETAIL, WARNING, INFO])
    assert [record.message.diagnostic for record in records] == [WARNING]


def test_emit_warnings_attributes_warning_to_caller():
    with pytest.warns(InputWarning) as records:
        emit_warnings([WARNING])
    assert records[0].filename == __file__


def test_input_warning_displays_message():
    assert str(InputWarning(WARNING)) == "The sheet has no row for m1."
