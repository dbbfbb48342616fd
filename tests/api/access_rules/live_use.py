from tests.api.access_rules import READERS, own_list, reading

RULES = {
    "read_resource_use": reading,
    "read_resource_queue": reading,
    "read_queue": own_list(READERS),
}
