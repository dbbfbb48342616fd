from tests.api.access_rules import READERS, Attempt, own_list, reading

RULES = {
    "AuditRecords.list": own_list(READERS),
    "AuditRecords.export": own_list(READERS),
    "AuditRecords.retrieve": lambda c, _: Attempt(READERS, c.admin.ids(f"/resources/{c.own}/history")[0]),
    "History.history": reading,
}
