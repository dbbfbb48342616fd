"""The demo's steps, from starting an installation to removing it."""

import argparse
import asyncio
from collections.abc import Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from decimal import Decimal
from pathlib import Path

from rich.console import Console

from capacity_client import AsyncClient
from capacity_platform.demo import results
from capacity_platform.demo.batch import ATTEMPTS, Batch, permit_tenants
from capacity_platform.demo.progress import run_in_view
from capacity_platform.demo.scratch import scratch_installation
from capacity_platform.errors import SetupError
from capacity_platform.installation import Installation
from capacity_platform.supervisor import Stopped, exit_on_signals

CONFIGURATION = Path(__file__).with_name("work_permits.yaml")
BUDGET_ID = "permit-checks"


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("capacity demo", description="Runs the Work Permit batch.")
    parser.add_argument("--port", type=int, default=8000, help="for the API and the admin (default 8000)")
    parser.add_argument("--exit", action="store_true", help="stop after the results, instead of staying up")
    options = parser.parse_args(argv)
    if not 0 <= options.port <= 65535:
        parser.error("argument --port: must be from 0 to 65535")
    exit_on_signals()
    console = Console(highlight=False, markup=False)
    console.print("Starting PostgreSQL, Redis, Celery and the web process in a temporary folder...")
    with scratch_installation(port=options.port) as site:
        site.run("apply", CONFIGURATION)
        keys = {tenant.id: site.run("key", "create", "--tenant", tenant.id) for tenant in permit_tenants()}
        faults = _run_interruptibly(_compare(site.url, keys, console))
        for fault in faults:
            console.print(f"FAILED: {fault}", style="bold red")
        _show_admin(site, console, stay=not options.exit)
    return 1 if faults else 0


def _run_interruptibly(work: Coroutine[None, None, list[str]]) -> list[str]:
    """A signal's exception, raised inside the event loop, would land in any one of the tasks."""
    with asyncio.Runner() as runner, ThreadPoolExecutor(1) as thread:
        loop = runner.get_loop()
        task = loop.create_task(work)
        try:
            return thread.submit(loop.run_until_complete, task).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)


async def _compare(url: str, keys: dict[str, str], console: Console) -> list[str]:
    uncontrolled = Batch()
    sends = " and then ".join(f"{tenant.name} sends {tenant.permits}" for tenant in uncontrolled.tenants)
    console.print(f"\nEach work permit needs three checks, tried up to {ATTEMPTS} times each.\n{sends}.")
    console.print("\nWithout admission control", style="bold")
    await run_in_view(uncontrolled, console)
    console.print("\nWith admission", style="bold")
    async with AsyncExitStack() as stack:
        clients = {name: await stack.enter_async_context(AsyncClient(url, key)) for name, key in keys.items()}
        admitted = Batch(clients)
        await run_in_view(admitted, console)
        balances = [await client.budget_balance(BUDGET_ID) for client in clients.values()]
    ledger = Decimal(sum(balance.consumed for balance in balances))
    console.print(results.comparison(admitted, uncontrolled, ledger))
    return list(results.broken_promises(admitted, ledger))


def _show_admin(site: Installation, console: Console, *, stay: bool) -> None:
    console.print(f"Admin: {site.url}/admin/\nUser: {site.admin_username}\nPassword: {site.admin_password}")
    if not stay:
        console.print("Stopping now. Without --exit it stays up for browsing.")
        return
    with suppress(Stopped):
        console.print("Press Ctrl-C to stop the demo and delete its data.")
        if site.process.wait():
            raise SetupError(f"The service stopped:\n{site.log.read_text()[-2000:]}")
