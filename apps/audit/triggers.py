"""Makes a table with an `at` column append-only, in the database itself."""

import pgtrigger


def append_only(rows: str) -> list[pgtrigger.Trigger]:
    """`rows` names them in the error. Only a transaction that sets `capacity.retention` may delete."""
    return [
        pgtrigger.Trigger(
            name="never_rewritten",
            when=pgtrigger.Before,
            operation=pgtrigger.Update | pgtrigger.Truncate,
            level=pgtrigger.Statement,
            func=f"RAISE EXCEPTION '{rows} are append-only';",
        ),
        # The shortest retention is a month: the trail of recent work cannot be removed at all.
        pgtrigger.Protect(
            name="only_retention_deletes",
            operation=pgtrigger.Delete,
            condition=pgtrigger.Condition(
                "OLD.at > now() - interval '28 days'"
                " OR current_setting('capacity.retention', true) IS DISTINCT FROM 'on'"
            ),
        ),
    ]
