from django.db import connection

from apps.admission.storage import columns

AWKWARD = [
    "",
    "null",
    "NULL",
    None,
    "a,b",
    "]\n[",
    "{}",
    '"',
    "\\",
    "\\\\n",
    "\\u001f",
    "\x1f\t\r\x01\x7f",
    " é😀 ",
]


def test_the_server_reads_each_column_as_it_was(db):
    given = [AWKWARD, [], ["plain"], *([each] for each in AWKWARD)]
    with connection.cursor() as cursor:
        for column, text in zip(given, columns.arrays(*given), strict=True):
            cursor.execute("SELECT %s::text[]", [text.decode()])
            assert cursor.fetchone() == (column,)
