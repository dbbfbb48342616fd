"""Shows a batch as it runs: bars on a terminal, and a line a second anywhere else."""

import asyncio
import time

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from capacity_platform.demo.batch import Batch


async def run_in_view(batch: Batch, console: Console) -> None:
    running = asyncio.create_task(batch.run())
    try:
        if console.is_terminal and not console.is_dumb_terminal:
            with Live(_bars(batch), console=console, auto_refresh=False) as live:
                while not running.done():
                    await asyncio.wait([running], timeout=0.1)
                    live.update(_bars(batch), refresh=True)
        else:
            started = time.monotonic()
            while not running.done():
                await asyncio.wait([running], timeout=1)
                console.print(_line(batch, time.monotonic() - started), soft_wrap=True)
    finally:
        running.cancel()
        await running


def _bars(batch: Batch) -> Table:
    grid = Table.grid(padding=(0, 2), pad_edge=True)
    for service in batch.services:
        colour = "red" if service.callers > service.limit else "cyan"
        text = f"{service.callers:3} callers, limit {service.limit}, peak {service.peak}"
        text += ", DOWN" if service.is_down else ""
        grid.add_row(service.name, _bar(service.callers, service.limit, colour), text)
    for tenant in batch.tenants:
        text = f"{tenant.decided:3} of {tenant.permits} decided, {tenant.failed} failed"
        grid.add_row(tenant.name, _bar(tenant.decided, tenant.permits, "green"), text)
    return grid


def _bar(part: int, whole: int, colour: str) -> ProgressBar:
    return ProgressBar(whole, part, width=18, complete_style=colour, finished_style=colour)


def _line(batch: Batch, elapsed_s: float) -> str:
    callers = ", ".join(f"{service.name} {service.callers}/{service.limit}" for service in batch.services)
    decided = ", ".join(f"{tenant.name} {tenant.decided}/{tenant.permits}" for tenant in batch.tenants)
    return f"{elapsed_s:5.1f} s  callers: {callers}  decided: {decided}"
