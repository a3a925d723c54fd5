"""Checks of arguments, whose errors name the parameter and its value."""

import math

import numpy as np
import pytest

from analysis_lib.utils import validation
from analysis_lib.utils.validation import OptionError


@pytest.mark.parametrize("value", [1, np.int64(5), 1000])
def test_check_integer_accepts_inclusive_range(value):
    assert validation.check_integer("k", value, minimum=1, maximum=1000) is None


@pytest.mark.parametrize("value", [0, 1001, 2.0, True, "3", None], ids=repr)
def test_check_integer_rejects_invalid_value(value):
    with pytest.raises(OptionError) as exc_info:
        validation.check_integer("k", value, minimum=1, maximum=1000)
    assert str(exc_info.value) == f"k must be an integer from 1 to 1,000; got {value!r}."


@pytest.mark.parametrize("value", [0, 1, math.nan, "0.5"], ids=repr)
def test_check_probability_rejects_invalid_value(value):
    with pytest.raises(OptionError) as exc_info:
        validation.check_probability("alpha", value)
    assert str(exc_info.value) == f"alpha must lie between 0 and 1; got {value!r}."


@pytest.mark.parametrize("value", [0, -1, math.inf, math.nan, "5"], ids=repr)
def test_check_positive_rejects_invalid_value(value):
    with pytest.raises(OptionError) as exc_info:
        validation.check_positive("cofactor", value)
    assert str(exc_info.value) == f"cofactor must be a number above 0; got {value!r}."


def test_check_choice_suggests_closest_match():
    with pytest.raises(OptionError, match="Unknown transform 'ASINH'. Did you mean 'arcsinh'"):
        validation.check_choice("transform", "ASINH", choices=["log", "arcsinh"])


def test_check_choice_lists_choices_without_close_match():
    with pytest.raises(OptionError, match="Unknown transform 3. Choose from 'log', 'arcsinh'"):
        validation.check_choice("transform", 3, choices=["log", "arcsinh"])
