import re

from hypothesis import given, settings
from hypothesis import strategies as st

from apps.audit.spreadsheets import guarded, unguarded


@settings(derandomize=True, database=None, max_examples=500)
@given(st.text(alphabet="=+-@';\" \t\u00a0a", max_size=7))
def test_guarded_text_starts_no_formula_and_reads_back_the_same(text):
    assert not re.search(r'(^|[;\t])[ "]*[=+@-]', guarded(text))
    assert unguarded(guarded(text)) == text
