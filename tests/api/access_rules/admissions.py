from tests.api.access_rules import EVERYONE, OWNERS, Attempt, own_list, waiting

RULES = {
    "list_admissions": own_list(EVERYONE),
    "reprioritise_admission": lambda c, _: Attempt(OWNERS, waiting(c), {"priority": "LOW"}),
    "dequeue_admission": lambda c, _: Attempt(OWNERS, waiting(c)),
}
