"""The `capacity` command as an operator runs it."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager

from capacity_platform.children import CODE_FOLDER
from capacity_platform.processes import on_parent_death


@contextmanager
def command(site, *arguments, **environment):
    """A running command, with pipes. It is asked to stop if it outlasts the block."""
    with subprocess.Popen(
        [sys.executable, "-m", "capacity_platform", *arguments],
        env=site.environment | environment,
        cwd=CODE_FOLDER,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=on_parent_death(signal.SIGTERM),
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def refusal(site, *arguments, **environment):
    """What a command says when it fails as it should: with a message and no traceback."""
    with command(site, *arguments, **environment) as process:
        _, said = process.communicate()
    assert process.returncode != 0
    assert "Traceback" not in said
    return said


def apply(site, configuration):
    path = site.folder.file("configuration.json")
    path.write_text(json.dumps(configuration))
    return site.run("apply", path)


def parents():
    """Each living process's parent, by id."""
    table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,state="], text=True)
    rows = (line.split() for line in table.splitlines())
    return {int(pid): int(parent) for pid, parent, state in rows if not state.startswith("Z")}


def descendants(pid):
    table = parents()
    found = {pid}
    while more := {child for child, parent in table.items() if parent in found} - found:
        found |= more
    return found - {pid}


def alive(pids):
    return set(pids) & parents().keys()
