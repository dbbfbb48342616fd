from tests.api.access_rules import OWNERS, READERS, Attempt, editing, own_list, reading


def of_an_agent(c, _kind):
    return Attempt(OWNERS, c.tenant, {"agentId": "idle-agent"})


def pauses(c, kind):
    assert c.owner.post(f"/tenants/{c.tenant}/pause", {"agentId": "listed-agent"})["results"]
    return own_list(READERS)(c, kind)


RULES = {
    "ResourceControls.health": reading,
    "ResourceControls.pause": editing,
    "ResourceControls.drain": editing,
    "ResourceControls.resume": editing,
    "ResourceControls.circuit": editing,
    "ResourceControls.band": editing,
    "ResourceControls.heartbeat": editing,
    "CallersPaused.list": pauses,
    "TenantControls.pause": of_an_agent,
    "TenantControls.resume": lambda c, _kind: Attempt(OWNERS, c.tenant, {"agentId": "busy-agent"}),
}
