"""What is worked out once for a kind of caller must be what each would have got alone."""

from random import Random

from apps.kernel.limits.demand import Demands
from apps.kernel.queries.query import query
from tests.kernel.desk import Desk, resource

WORDS = (None, "a", "b", "c", "*")


def test_callers_who_share_a_shape_each_get_their_own_meters():
    random = Random(1)
    for _ in range(40):
        desk = Desk(resources=[resource(), resource("db")], quotas=[some_quota(random, n) for n in range(4)])
        for _ in range(25):
            caller = {
                name: random.choice(WORDS) for name in ("user_id", "agent_id", "workflow_id", "execution_id")
            }
            labels = {"project": word} if (word := random.choice(WORDS)) else None
            desk.ask(random.choice(["api", "db"]), labels=labels, **caller)
        shared, alone = desk.query(meters_shared_and_alone())
        assert len(shared) == 25
        assert shared == alone


def test_any_number_of_users_are_one_shape():
    desk = Desk(resources=[resource()], quotas=[{"id": "q", "unit": "REQUESTS", "limit": 9, "user": "*"}])
    for number in range(50):
        desk.run("api", user_id=f"user-{number}")
    assert desk.query(query(lambda state: len(state.demands.known))()) == 1


def some_quota(random, number):
    chosen = random.sample(["user", "agent", "workflow", "execution"], random.randrange(3))
    selectors = {name: random.choice(["*", "*", "a", "b"]) for name in chosen}
    selectors |= random.choice([{}, {"labels": {"project": random.choice(["*", "c"])}}])
    selectors |= random.choice([{}, {"resource": "*"}, {"resource": "db"}])
    return {"id": f"q{number}", "unit": "REQUESTS", "limit": 100, **selectors}


@query
def meters_shared_and_alone(state):
    def alone(admission):
        state.meters._meterings.clear()
        return Demands(state.meters, state.durations).of(admission).hold.needs

    return [work.hold.needs for work in state.open.values()], [
        alone(work.admission) for work in state.open.values()
    ]
