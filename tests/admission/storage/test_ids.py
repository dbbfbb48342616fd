from uuid import UUID

from apps.admission.storage.ids import is_id, new_id, time_in


def test_ids_are_distinct_uuids_of_their_time():
    ids = {new_id(1_800_000_000_123) for _ in range(1000)}
    assert len(ids) == 1000
    assert {(bool(is_id(each)), UUID(each).version, time_in(each)) for each in ids} == {
        (True, 7, 1_800_000_000_123)
    }
