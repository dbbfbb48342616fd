from tests.api.access_rules import ADMIN, READERS, Attempt, own_list

RULES = {
    "read_settings": own_list(READERS),
    "edit_settings": lambda c, _: Attempt(ADMIN, body={"timeZone": "UTC"}, shared=True),
}
