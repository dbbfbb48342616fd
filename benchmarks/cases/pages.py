"""Every API list and admin page, with 1,000 tenants, 5,000 resources and 1,000,000 admissions."""

import time
from collections.abc import Iterable, Iterator
from statistics import median

import httpx2

from benchmarks import addresses, large
from benchmarks.figures import Figure
from benchmarks.harness import Bench
from benchmarks.load import WrongAnswer

ON_REQUEST = LARGE = True
MOST_MS = 300
MOST_SCRAPE_MS = 2000
"""`/metrics` is no page: it has every resource's series at once. Prometheus waits 10 s by default."""
SLOWEST_SHOWN = 4


def run(bench: Bench) -> Iterator[Figure]:
    return measure(bench, large.installation(bench))


def measure(bench: Bench, site: large.Large) -> Iterator[Figure]:
    reached: set[str] = set()
    for who, browser, api in visitors(bench, site):
        yield from timed(bench, f"API, {who}", api, addresses.of_api(api))
        pages = addresses.of_admin(browser)
        reached.update(pages.values())
        yield from timed(bench, f"Pages, {who}", browser, pages)
    for name in sorted(addresses.admin_routes().keys() - reached):
        yield Figure(f"No link opened admin:{name}", [0], "timed")


def visitors(bench: Bench, site: large.Large) -> Iterator[tuple[str, httpx2.Client, httpx2.Client]]:
    """Who each is, a browser in which they have signed in, and a client with their key."""
    installation = site.stack.installation
    for who, username, api in (
        ("platform admin", installation.admin_username, site.admin),
        ("tenant's owner", large.OWNER_USERNAME, site.owner),
    ):
        browser = addresses.sign_in(installation.url, username, installation.admin_password)
        bench.callback(browser.close)
        yield who, browser, api


def timed(bench: Bench, group: str, client: httpx2.Client, found: Iterable[str]) -> Iterator[Figure]:
    """Gives the slowest few, and all that miss. A download is no page: it is timed once, with no target."""
    figures, downloads = [], []
    for address in found:
        reply = client.get(address)
        if reply.is_server_error:
            raise WrongAnswer(f"{address} answered {reply.status_code}.")
        if "Content-Disposition" in reply.headers:
            downloads.append(Figure(f"  download {address} ", [1000 * reply.elapsed.total_seconds()], "ms"))
        elif reply.is_success:
            runs = [_milliseconds(client, address) for _ in range(bench.runs)]
            most_ms = MOST_SCRAPE_MS if address == "/metrics" else MOST_MS
            figures.append(Figure(f"  {address} ", runs, "ms", at_most=most_ms))
    figures.sort(key=lambda each: -each.value)
    yield Figure(f"{group}: median of {len(figures)}", [median(each.value for each in figures)], "ms")
    yield from (each for place, each in enumerate(figures) if place < SLOWEST_SHOWN or each.missed)
    yield from sorted(downloads, key=lambda each: -each.value)[:1]


def _milliseconds(client: httpx2.Client, address: str) -> float:
    started = time.perf_counter()
    client.get(address).raise_for_status()
    return 1000 * (time.perf_counter() - started)
