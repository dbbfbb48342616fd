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


@pytest.mark.parametrize(
    ("nanos", "shown"),
    [
        (647_762_794_000, "$647.76"),
        (5_000_000, "$0.01"),
        (7, "<$0.01"),
        (0, "$0.00"),
        (-1_995_000_000, "−$2.00"),
    ],
)
def test_cents_are_rounded_and_something_is_never_nothing(nanos, shown):
    assert words.cents(nanos, "USD") == shown


@pytest.mark.parametrize(
    ("language", "typed", "currency"),
    [("en", "$0.25", "USD"), ("en", ".25", None), ("en", "0.25 EUR", "EUR"), ("pt-br", "R$ ,25", "BRL")],
)
def test_an_amount_is_read_as_people_type_it(language, typed, currency):
    with translation.override(language):
        assert words.read_money(typed, currency) == "0.25"


@pytest.mark.parametrize(
    ("typed", "currency"), [("$5", "BRL"), ("€5", None), ("$5 EUR", "USD"), ("$0,25", "USD")]
)
def test_an_amount_in_another_currency_or_language_is_refused(typed, currency):
    with pytest.raises(ValidationError):
        words.read_money(typed, currency)


@pytest.mark.parametrize(
    ("typed", "time"),
    [("9:00", "09:00"), ("9h30", "09:30"), ("5 PM", "17:00"), ("12am", "00:00"), ("13 pm", "13 pm")],
)
def test_a_time_of_day_is_read_as_people_type_it(typed, time):
    assert words.read_clock_time(typed) == time
