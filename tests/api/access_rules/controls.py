from tests.api.access_rules import OWNERS, READERS, Attempt, editing, own_list, reading


def of_an_agent(c, _kind):
    return Attempt(OWNERS, c.tenant, {"agentId": "idle-agent"})


def pauses(c, kind):
    assert c.owner.post(f"/tenants/{c.tenant}/pause", {"agentId": "listed-agent"})["results"]
    return own_list(READERS)(c, kind)


RULES = {
    "read_resource_health": reading,
    "pause_resource": editing,
    "drain_resource": editing,
    "resume_resource": editing,
    "set_circuit": editing,
    "override_band": editing,
    "send_heartbeat": editing,
    "list_pauses": pauses,
    "pause_tenant": of_an_agent,
    "resume_tenant": lambda c, _kind: Attempt(OWNERS, c.tenant, {"agentId": "busy-agent"}),
}
