from apps.kernel.queries.health import healths
from tests.kernel.desk import DAY, SECOND, resource


def band_and_sign(desk):
    health = desk.query(healths(["api"], None))["api"]
    return health.band, health.load_sign


def test_a_queue_that_grows_old_moves_the_band_though_it_is_expected_to_drain(new_desk):
    desk = new_desk(resources=[resource("api", slots=1, queue={"maxWaitMs": 1000 * SECOND})])
    desk.ask_many(11, "api", lease_ms=DAY, estimated_duration_ms=100)
    desk.pass_time(490 * SECOND)
    assert band_and_sign(desk) == ("NORMAL", "AGE")
    desk.pass_time(60 * SECOND)
    assert band_and_sign(desk) == ("ATTENTION", "AGE")
    desk.pass_time(440 * SECOND)
    assert band_and_sign(desk) == ("RESTRICTION", "AGE")
    assert [each.data["loadSign"] for each in desk.events if each.type == "BAND_CHANGED"] == ["AGE", "AGE"]


def test_running_work_that_nears_its_timeout_moves_the_band(new_desk):
    desk = new_desk(resources=[resource("api", slots=4, health={"timeoutMs": 20 * SECOND})])
    running = desk.ask_many(4, "api")
    desk.attend(*desk.ask_many(20, "api"))
    desk.pass_time(9 * SECOND)
    assert band_and_sign(desk)[0] == "NORMAL"
    desk.pass_time(6 * SECOND)
    assert band_and_sign(desk) == ("RESTRICTION", "LATENCY")
    for each in running:
        desk.complete(each)
    assert band_and_sign(desk)[1] != "LATENCY"


def test_with_no_timeout_it_is_measured_against_what_such_work_takes(new_desk):
    desk = new_desk(resources=[resource("api", slots=4)])
    for _ in range(3):
        desk.run("api", taking=2 * SECOND)
    desk.ask_many(20, "api")
    desk.pass_time(16 * SECOND)
    assert band_and_sign(desk) == ("RESTRICTION", "LATENCY")


def test_one_slow_call_is_no_tail(new_desk):
    desk = new_desk(resources=[resource("api", slots=4, health={"timeoutMs": 20 * SECOND})])
    desk.ask("api")
    desk.pass_time(18 * SECOND)
    desk.ask_many(20, "api")
    desk.pass_time(SECOND)
    assert band_and_sign(desk)[0] == "NORMAL"
