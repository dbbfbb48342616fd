from tests.api.access_rules import ADMIN, READERS, Attempt, own_list

RULES = {
    "SettingsOfThePlatform.list": own_list(READERS),
    "SettingsOfThePlatform.update_list": lambda c, _: Attempt(ADMIN, body={"timeZone": "UTC"}, shared=True),
}
