from tests.api.access_rules import READERS, Attempt, own_list, reading

RULES = {
    "list_audit_records": own_list(READERS),
    "export_audit_records": own_list(READERS),
    "read_audit_record": lambda c, _: Attempt(READERS, c.admin.ids(f"/resources/{c.own}/history")[0]),
    "list_history": reading,
}
