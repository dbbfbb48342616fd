from tests.api.access_rules import READERS, own_list, reading

RULES = {
    "LiveUse.use": reading,
    "LiveUse.queue": reading,
    "WholeQueue.list": own_list(READERS),
}
