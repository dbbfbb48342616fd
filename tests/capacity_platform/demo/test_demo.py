import asyncio
import os
import re
import signal
import subprocess
import sys
from decimal import Decimal

from capacity_platform.demo.batch import Batch, Tenant
from capacity_platform.demo.results import broken_promises
from capacity_platform.demo.services import Service
from tests.support.http import Caller


def test_the_demo_keeps_every_limit_stays_up_and_leaves_nothing_behind(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path), "CAPACITY_DATA_DIR": str(tmp_path / "real")}
    command = [sys.executable, "-m", "capacity_platform", "demo", "--port", "0"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as demo:
        try:
            shown = ""
            while "Ctrl-C" not in shown and (line := demo.stdout.readline()):
                shown += line
            url = re.search(r"Admin: (\S+)/admin/\nUser: admin\nPassword: \S+", shown).group(1)
            assert Caller(url).get("/readyz").status == 200
        finally:
            demo.send_signal(signal.SIGTERM)

    def row(label):
        return [float(number) for number in re.findall(r"[\d.]+", shown.split(label)[1].splitlines()[0])]

    assert demo.returncode == 0, shown
    assert row("Training peak (limit 20)")[0] <= 20 < row("Training peak (limit 20)")[1]
    assert row("Risk peak (limit 10)")[0] <= 10 < row("Risk peak (limit 10)")[1]
    assert row("Compliance peak (limit 5)")[0] == 5 < row("Compliance peak (limit 5)")[1]
    assert row("Tenant B finished after")[0] < row("Tenant A finished after")[0] * 0.7
    assert row("Cost in the ledger") == row("Cost billed by the services")[:1] == [1.87]
    assert "\x1b" not in shown
    assert list(tmp_path.iterdir()) == []


def test_an_overloaded_service_fails_the_demo():
    service = Service("Compliance", "compliance-api", 2, 0.2, Decimal("0.01"))
    batch = Batch(services=[service], tenants=[Tenant("Tenant A", "tenant-a", 5)])
    asyncio.run(batch.run())
    assert service.failures > 0
    assert f"Compliance saw {service.peak} callers at once; its limit is 2." in broken_promises(
        batch, batch.billed
    )


def test_a_ledger_that_differs_from_the_bill_fails_the_demo():
    batch = Batch(tenants=[])
    assert list(broken_promises(batch, Decimal(0))) == []
    assert list(broken_promises(batch, Decimal(1))) == ["The ledger has $1, but the services billed $0."]
