"""Sends traffic past a budget that is only observed, then reads what would have been refused."""

import os
from collections import Counter
from datetime import UTC, datetime

from capacity_client import Client

started = datetime.now(UTC)

with Client(os.environ["CAPACITY_URL"], os.environ["CAPACITY_KEY"]) as capacity:
    for number in range(15):
        with capacity.admit(resource="search-api", agent_id="crawler" if number % 5 else "assistant"):
            pass  # The search goes here.

    refusals = Counter(
        (each.observed.decision, each.observed.reason, each.observed.limited_by.id, each.agent_id)
        for each in capacity.admissions(from_=started)
        if each.observed
    )

for (decision, reason, limit, agent), count in refusals.most_common():
    print(f"{count} of {agent}'s calls would have been told {decision}: {reason} by {limit}")
