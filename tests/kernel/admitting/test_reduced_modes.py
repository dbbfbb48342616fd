import pytest

from tests.kernel.desk import DAY, HOUR, need, resource
from tests.kernel.health.orders import order
from tests.kernel.plans.office import Office, step

MODES = [
    {"id": "short", "resources": [need("large", input_tokens=500)], "minimum": "Required sources only"},
    {"id": "draft", "resources": [need("small")], "minimum": "A draft"},
]


def research(new_desk, modes=MODES, needs=(), **capability):
    resources = [need("large", input_tokens=4000), *needs]
    return new_desk(
        resources=[resource("large", slots=1), resource("small", slots=1), resource("people", "HUMAN")],
        capabilities=[{"id": "research", "resources": resources, "reducedModes": modes, **capability}],
    )


def hold_in(desk, band):
    order(desk, "band", "large", band=band, for_ms=HOUR)


def mode_of(answer):
    return answer.decision, answer.reduced_mode and answer.reduced_mode.id


@pytest.mark.parametrize(
    ("band", "mode"), [("ATTENTION", "short"), ("RESTRICTION", "draft"), ("PROTECTION", "draft")]
)
def test_the_band_calls_for_a_mode_and_the_grant_says_which(new_desk, band, mode):
    desk = research(new_desk)
    assert desk.dry_run(capability="research").mode == "FULL"
    hold_in(desk, band)
    assert mode_of(desk.dry_run(capability="research")) == ("ADMIT", mode)
    answer = desk.ask(capability="research")
    [expected] = [each for each in MODES if each["id"] == mode]
    assert (answer.mode, answer.reduced_mode.minimum) == ("REDUCED", expected["minimum"])
    [line] = desk.stored(answer).lines
    assert (line.resource, sum(line.amounts.values())) == (
        ("large", 500) if mode == "short" else ("small", 0)
    )
    assert mode_of(desk.complete(answer))[1] == mode


def test_a_mode_that_can_start_comes_before_one_that_would_wait(new_desk):
    desk = research(new_desk)
    running = desk.ask("large")
    hold_in(desk, "ATTENTION")
    first, second = desk.ask_many(2, capability="research")
    assert [mode_of(first), mode_of(second)] == [("ADMIT", "draft"), ("QUEUE", "short")]
    desk.restart()
    desk.complete(running)
    assert mode_of(desk.wait(second)) == ("ADMIT", "short")


def test_with_no_band_it_is_reduced_only_instead_of_being_turned_away(new_desk):
    desk = research(new_desk)
    desk.ask("large", lease_ms=DAY)
    assert mode_of(desk.dry_run(capability="research")) == ("QUEUE", None)
    assert mode_of(desk.ask(capability="research", max_wait_ms=0)) == ("ADMIT", "draft")
    assert mode_of(desk.ask(capability="research", max_wait_ms=0)) == ("DEFER", None)


def test_vital_work_and_human_review_are_never_reduced(new_desk):
    for desk, fields in (
        (research(new_desk), {"priority": "CRITICAL"}),
        (research(new_desk, protected=True), {}),
        (research(new_desk, needs=[need("people")]), {}),
    ):
        hold_in(desk, "RESTRICTION")
        assert mode_of(desk.ask(capability="research", **fields)) == ("ADMIT", None)


@pytest.mark.parametrize("band", ["ATTENTION", "RESTRICTION", "PROTECTION"])
def test_work_takes_the_poorest_mode_that_is_trusted_enough(new_desk, band):
    desk = research(new_desk, minTrust="HIGH")
    desk.edit("resources", "large", trust="HIGH")
    hold_in(desk, band)
    assert mode_of(desk.ask(capability="research")) == ("ADMIT", "short")


def test_a_mode_runs_on_what_its_capability_names_or_has_approved(new_desk):
    desk = research(new_desk, MODES[1:], requiresApprovedStandIns=True)
    desk.edit("resources", "spare", type="API")
    desk.edit("pools", "others", resources=["spare", "large"])
    desk.edit("resources", "small", fallback={"pool": "others", "when": "SATURATED"})
    hold_in(desk, "ATTENTION")
    answers = desk.ask_many(2, capability="research")
    assert [each.grants[0].resource_id for each in answers] == ["small", "large"]
    assert mode_of(desk.dry_run(capability="research")) == ("QUEUE", "draft")


def test_a_mode_serves_while_the_full_works_resource_is_unreliable(new_desk):
    desk = research(new_desk, minReliabilityPercent=90)
    desk.run("large", outcome="FAILURE")
    assert mode_of(desk.ask(capability="research")) == ("ADMIT", "draft")


def test_a_plan_is_not_shed_if_its_steps_can_run_in_a_mode(new_desk):
    office = Office(research(new_desk))
    office.desk.ask("large")
    hold_in(office.desk, "PROTECTION")
    assert office.submit([step("read", capability="research")], items=20).decision == "ADMIT"
    assert [mode_of(each) for each in office.claim()] == [("ADMIT", "draft")]


def test_a_waiter_whose_mode_is_removed_is_told(new_desk):
    desk = research(new_desk, MODES[:1])
    desk.ask("large")
    hold_in(desk, "ATTENTION")
    waiter = desk.ask(capability="research")
    desk.edit("capabilities", "research", reduced_modes=[])
    assert desk.read(waiter).reason == "RESOURCE_RETIRED"


def test_a_plans_step_is_reduced_too(new_desk):
    office = Office(research(new_desk))
    hold_in(office.desk, "RESTRICTION")
    office.submit([step("read", capability="research")])
    assert [mode_of(each) for each in office.claim()] == [("ADMIT", "draft")]
