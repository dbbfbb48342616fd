import pytest
from django.core.exceptions import ValidationError
from django.utils import translation
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.console import words


@pytest.mark.parametrize(
    ("typed", "ms"),
    [("5 min", 300_000), ("1h30m", 5_400_000), (" 1.5 Hours ", 5_400_000), ("2 dias", 172_800_000), ("0", 0)],
)
def test_durations_are_read_as_people_type_them(typed, ms):
    assert words.read_duration(typed) == ms


@pytest.mark.parametrize("typed", ["300", "5 months", "-5 s", "0.5 ms", "1 h 30", "soon", "1e9 s"])
def test_an_unclear_duration_is_refused(typed):
    with pytest.raises(ValidationError):
        words.read_duration(typed)


@settings(derandomize=True, database=None)
@given(st.integers(0, 366 * 86_400_000))
def test_a_shown_duration_reads_back_exactly(ms):
    assert words.read_duration(words.duration(ms)) == ms


@pytest.mark.parametrize(
    ("language", "typed", "number"),
    [("en", "1,500.25", "1500.25"), ("pt-br", "1.500,25", "1500.25"), ("pt-br", "0,001", "0.001")],
)
def test_numbers_are_read_in_the_viewers_language(language, typed, number):
    with translation.override(language):
        assert words.read_number(typed) == number


@pytest.mark.parametrize(("language", "typed"), [("en", "0,10"), ("en", "0,001"), ("pt-br", "0.10")])
def test_the_other_languages_decimal_mark_is_refused_rather_than_misread(language, typed):
    with translation.override(language), pytest.raises(ValidationError):
        words.read_number(typed)


def test_money_is_exact():
    assert words.money(12_400_000_000, "USD") == "$12.40"
    assert words.money(10**23 + 1, "JPY") == "JPY\xa0100,000,000,000,000.000000001"
    with translation.override("pt-br"):
        assert words.money(1_234_500_000_000, "BRL") == "R$\xa01.234,50"
