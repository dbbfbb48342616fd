from apps.configuration.kinds import KINDS
from tests.api.access_rules import EVERYONE, OWNERS, Attempt, made, own_list, waiting


def charged(c, _kind):
    answer = c.planner.admit(made(c, KINDS["resource"]))
    c.planner.act(answer, "complete")
    return Attempt(OWNERS, answer["admissionId"], {"usage": [{"quantity": 0}], "reason": "Never sent"})


RULES = {
    "Admissions.correct": charged,
    "Admissions.list": own_list(EVERYONE),
    "Admissions.reprioritise": lambda c, _: Attempt(OWNERS, waiting(c), {"priority": "LOW"}),
    "Admissions.dequeue": lambda c, _: Attempt(OWNERS, waiting(c)),
}
