import pytest

from capacity_platform.children import Child
from capacity_platform.data_folder import DataFolder
from capacity_platform.errors import SetupError
from capacity_platform.supervisor import keep_running, started


def test_a_process_that_can_never_start_ends_the_command(tmp_path):
    processes = [Child("web-1", DataFolder(tmp_path), ["no_such_module"], {})]
    with pytest.raises(SetupError, match="web-1 cannot start"), started(processes):
        keep_running(processes, announce=lambda: False)
