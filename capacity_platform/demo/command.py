"""The demo's steps, from starting an installation to removing it."""

import argparse
import asyncio
from collections.abc import Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import TypeVar

from rich.console import Console

from capacity_client import AsyncClient
from capacity_platform.demo import results, through_the_gateway
from capacity_platform.demo.batch import ATTEMPTS, UncontrolledBatch, permit_tenants
from capacity_platform.demo.outage import OutageBatch
from capacity_platform.demo.planned import Clients, PlannedBatch, permit_plan
from capacity_platform.demo.progress import run_in_view
from capacity_platform.demo.providers import Providers
from capacity_platform.demo.reviews import leave_reviews
from capacity_platform.demo.scratch import scratch_installation
from capacity_platform.errors import SetupError
from capacity_platform.installation import Installation
from capacity_platform.supervisor import Stopped, exit_on_signals

CONFIGURATION = Path(__file__).with_name("work_permits.yaml")

T = TypeVar("T")

_PATIENCE_S = 120
_SIGHTS = {
    "plans/": "each plan, with its steps and its estimate",
    "reviews/": "permits that wait for your approval",
    "attention/": "Tenant A's budget is nearly spent",
    "usage/": "what was spent, with the simulated history",
    "forecasts/": "shortages that the simulated history foretells",
}


def parser() -> argparse.ArgumentParser:
    made = argparse.ArgumentParser("capacity demo", description="Runs the Work Permit batch.")
    made.add_argument("--port", type=int, default=8000, help="for the API and the admin (default 8000)")
    made.add_argument("--exit", action="store_true", help="stop after the results, instead of staying up")
    return made


def main(argv: Sequence[str]) -> int:
    options = parser().parse_args(argv)
    if not 0 <= options.port <= 65535:
        parser().error("argument --port: must be from 0 to 65535")
    exit_on_signals()
    console = Console(highlight=False, markup=False)
    console.print("Starting PostgreSQL, Redis, Celery and the web process in a temporary folder...")
    with (
        Providers() as providers,
        scratch_installation(port=options.port, gateway=providers.urls) as site,
    ):
        site.run("apply", CONFIGURATION)
        key = site.run("key", "create", *(f"--tenant={tenant.id}" for tenant in permit_tenants()))
        faults = _run_interruptibly(_perform(site, key, console))
        faults += _run_interruptibly(through_the_gateway.perform(site, providers, console))
        for fault in faults:
            console.print(f"FAILED: {fault}", style="bold red")
        console.print(
            f"Admin: {site.url}/admin/\nUser: {site.admin_username}\nPassword: {site.admin_password}"
        )
        if options.exit:
            console.print("Stopping now. Without --exit it stays up for browsing.")
        else:
            _stay_up(site, key, console)
    return 1 if faults else 0


def _run_interruptibly(work: Coroutine[None, None, T]) -> T:
    """A signal's exception, raised inside the event loop, would land in any one of the tasks."""
    with asyncio.Runner() as runner, ThreadPoolExecutor(1) as thread:
        loop = runner.get_loop()
        task = loop.create_task(work)
        try:
            return thread.submit(loop.run_until_complete, task).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)


async def _perform(site: Installation, key: str, console: Console) -> list[str]:
    """Gives the promises that were broken."""
    async with AsyncExitStack() as stack:
        clients = {
            tenant.id: await stack.enter_async_context(
                AsyncClient(site.url, key, tenant=tenant.id, retry_for=_PATIENCE_S)
            )
            for tenant in permit_tenants()
        }
        return [*await _compare(clients, console), *await _survive_an_outage(clients, console)]


async def _compare(clients: Clients, console: Console) -> list[str]:
    uncontrolled, planned = UncontrolledBatch(), PlannedBatch(clients=clients)
    first = planned.tenants[0]
    sends = " and then ".join(f"{tenant.name} sends {tenant.permits}" for tenant in planned.tenants)
    console.print(f"\nEach work permit needs three checks and a decision, tried up to {ATTEMPTS} times each.")
    console.print(f"{sends}.")
    console.print("\nWithout admission control", style="bold")
    await run_in_view(uncontrolled, console)
    console.print(f"\nThe plan of {first.name}, evaluated", style="bold")
    evaluation = await clients[first.id].evaluate([permit_plan(first.permits)])
    console.print(results.evaluated(evaluation.candidates[0], planned))
    console.print("\nWith admission", style="bold")
    await run_in_view(planned, console)
    console.print(results.comparison(planned, uncontrolled))
    return list(results.broken_promises(planned, planned.ledger))


async def _survive_an_outage(clients: Clients, console: Console) -> list[str]:
    batch = OutageBatch(clients=clients, tell=console.print)
    (tenant,) = batch.tenants
    console.print(
        f"{tenant.name} sends {tenant.permits} more, and Compliance dies in mid-batch", style="bold"
    )
    await run_in_view(batch, console)
    console.print(results.outage(batch))
    return list(results.broken_promises(batch, batch.ledger))


def _stay_up(site: Installation, key: str, console: Console) -> None:
    with suppress(Stopped):
        console.print("\nAdding permits for you to review, and weeks of simulated history...")
        _run_interruptibly(leave_reviews(site.url, key))
        site.run("load_history")
        for path, sight in _SIGHTS.items():
            console.print(f"  {site.url}/admin/{path:<11} {sight}", soft_wrap=True)
        console.print("Press Ctrl-C to stop the demo and delete its data.")
        if site.process.wait():
            raise SetupError(f"The service stopped:\n{site.log.read_text()[-2000:]}")
