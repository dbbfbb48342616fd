import asyncio
import random

from capacity_client import ApiError, AsyncClient
from tests.support.stack import kill


async def fan_out(url, site, count, work):
    """Gives the most tasks that were inside their blocks at once."""
    inside = peak = 0

    async def task(client, number):
        nonlocal inside, peak
        async with client.admit(resource=site.resource):
            inside += 1
            peak = max(peak, inside)
            await work(number)
            inside -= 1

    async with AsyncClient(url, site.key) as client:
        await asyncio.gather(*(task(client, number) for number in range(count)))
    return peak


def test_5000_tasks_share_10_connections_and_leave_nothing_held(site, relay):
    site.configure(slots=200)
    peak = asyncio.run(fan_out(relay.url, site, 5000, lambda _: asyncio.sleep(0.01)))
    assert peak <= 200
    assert relay.connections <= 10
    assert any(path.endswith("/waits") for path, _ in relay.calls)
    assert len(relay.calls) < 2500
    assert (site.load(), site.money()) == ((0, 0), ("50.00", "0.00"))


def test_a_newcomer_is_watched_while_every_long_poll_is_out(site, monkeypatch):
    monkeypatch.setattr("capacity_client.waits._LONG_MS", 60_000)
    free = site.occupy()

    async def scenario():
        async with AsyncClient(site.url, site.key) as client:
            queued, release = asyncio.Queue(), asyncio.Event()
            first = asyncio.get_running_loop().create_future()

            async def work(priority):
                async with client.admit(
                    resource=site.resource, priority=priority, on_queued=queued.put_nowait
                ):
                    first.done() or first.set_result(priority)
                    await release.wait()

            tasks = []
            for priority in ["BACKGROUND"] * 8 + ["HIGH"]:
                tasks.append(asyncio.create_task(work(priority)))
                await queued.get()
            free()
            await asyncio.wait([first], timeout=8)  # Before its offer would lapse and go to another.
            release.set()
            await asyncio.gather(*tasks)
            return first.result()

    assert asyncio.run(scenario()) == "HIGH"


def test_one_bad_request_fails_alone(site):
    site.configure(slots=20)
    bad = [{"quantity": -1}, {"user_id": "a\0b"}, {"references": {"large": "x" * 1_100_000}}]

    async def scenario():
        async with AsyncClient(site.url, site.key) as client:

            async def work(fields):
                async with client.admit(resource=site.resource, **fields):
                    return "done"

            return await asyncio.gather(*map(work, [{}] * 5 + bad + [{}] * 5), return_exceptions=True)

    results = asyncio.run(scenario())
    assert results[:5] + results[8:] == ["done"] * 10
    assert [type(result) for result in results[5:8]] == [ApiError] * 3


def test_a_batch_refused_as_a_whole_is_split_until_the_culprit_is_alone(site, relay):
    site.configure(slots=20)
    relay.fault = lambda path, body: 400 if "culprit" in str(body) else None

    async def scenario():
        async with AsyncClient(relay.url, site.key) as client:

            async def work(user):
                async with client.admit(resource=site.resource, user_id=user):
                    return user

            return await asyncio.gather(*map(work, ["a", "b", "culprit", "c"] * 2), return_exceptions=True)

    assert [result for result in asyncio.run(scenario()) if isinstance(result, str)] == ["a", "b", "c"] * 2


def test_tasks_cancelled_at_any_moment_leak_nothing(site):
    site.configure(slots=5)
    moments = random.Random(1)

    async def scenario():
        async with AsyncClient(site.url, site.key) as client:
            await client.snapshot()

            async def work():
                async with asyncio.timeout(moments.uniform(0, 0.4)), client.admit(resource=site.resource):
                    await asyncio.sleep(0.02)

            return await asyncio.gather(*(work() for _ in range(300)), return_exceptions=True)

    assert {type(result) for result in asyncio.run(scenario())} - {type(None)} == {TimeoutError}
    assert (site.load(), site.money()[1]) == ((0, 0), "0.00")


def test_a_restart_in_mid_run_loses_and_doubles_nothing(site, service):
    site.configure(slots=10)
    done = []

    async def work(number):
        done.append(number)
        if len(done) == 100:
            kill(service.web[0])
            service.web[0].start()
        await asyncio.sleep(0.005)

    assert asyncio.run(fan_out(site.url, site, 300, work)) <= 10
    assert sorted(done) == list(range(300))
    assert (site.load(), site.money()) == ((0, 0), ("3.00", "0.00"))
    service.command("verify")
