from contextlib import suppress
from random import Random

import pytest

from apps.kernel.model.periods import to_datetime
from apps.kernel.model.problems import Problem
from tests.kernel.desk import HOUR, MINUTE, SECOND, ms, resource
from tests.kernel.later.reserving import cancel, reserve

TENANTS = ("acme", "globex", "initech")
WINDOW = {"priority": "BACKGROUND", "from": "12:05", "to": "12:15"}


@pytest.mark.parametrize("seed", range(4))
def test_no_limit_is_passed_nothing_starts_early_and_nothing_is_left_behind(new_desk, seed):
    random, asked, made = Random(seed), [], []
    api = resource(slots=6, capacity={"requestsPerMinute": 20}, reserved_for_critical=seed % 2)
    desk = new_desk(tenants=[{"id": each} for each in TENANTS], resources=[api], windows=[WINDOW])
    for _ in range(150):
        roll, tenant = random.random(), random.choice(TENANTS)
        if roll < 0.08:
            kept = random.choice([random.randint(1, 3), {"requestsPerMinute": random.randint(1, 9)}])
            made.append(
                reserve(desk, kept, random.randrange(3 * MINUTE), random.randint(1, 5) * MINUTE, tenant)
            )
        elif roll < 0.1 and (accepted := [each for each in made if each.capacity_reservation_id]):
            with suppress(Problem):  # It may have ended.
                cancel(desk, random.choice(accepted))
        elif roll < 0.7:
            fields = {
                "concurrency": random.choice([1, 1, 3]),
                "estimated_duration_ms": random.choice([None, SECOND, 5 * MINUTE]),
                "priority": random.choice(["CRITICAL", "NORMAL", "BACKGROUND"]),
                "not_before": random.choice([None, to_datetime(desk.now + random.randrange(2 * MINUTE))]),
            }
            asked.append(desk.ask("api", tenant=tenant, **fields))
            desk.attend(asked[-1])
        else:
            desk.pass_time(random.randrange(MINUTE))
        assert desk.state("api").in_use <= 6
    desk.pass_time(49 * HOUR)
    stored = [desk.stored(each) for each in asked]
    started = [each for each in stored if each.started_at]
    assert len(started) > 20
    assert all(each.started_at >= ms(each.request.not_before or 0) for each in started)
    minutes = {each.started_at // MINUTE % 1440 - 720 for each in started if each.priority == "BACKGROUND"}
    assert minutes <= set(range(5, 15))
    assert all(each.ended_at for each in stored)
