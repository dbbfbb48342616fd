import os

import pytest

from capacity_platform.embedded.postgresql import PostgreSQL
from capacity_platform.errors import SetupError
from tests.support.stack import kill


@pytest.fixture(scope="module")
def postgresql(awkward):
    half_made = awkward.folder.file("postgresql.new/PG_VERSION")
    half_made.write_text("what an interrupted first start leaves")
    server = PostgreSQL(awkward.folder, {"fsync": "off"})
    server.start()
    return server


def test_it_starts_after_a_crash_though_its_old_process_id_is_now_anothers(postgresql):
    kill(postgresql)
    lock = postgresql.folder.path / "postgresql/postmaster.pid"
    lock.write_text("\n".join([str(os.getppid()), *lock.read_text().splitlines()[1:]]))
    postgresql.start()
    assert postgresql.answers()


def test_a_failure_to_start_quotes_the_log(postgresql):
    with pytest.raises(SetupError, match=r"(?s)postgresql did not start.*no_such_setting"):
        PostgreSQL(postgresql.folder, {"no_such_setting": "1"}).start()
