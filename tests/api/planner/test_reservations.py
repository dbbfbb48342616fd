from datetime import UTC, datetime, timedelta

PATH = "/api/v1/capacity-reservations"


def after(**time):
    return (datetime.now(UTC) + timedelta(**time)).isoformat()


def test_a_reservation_made_at_one_process_binds_at_the_other_until_it_is_cancelled(site):
    body = {
        "resourceId": site.api,
        "startsAt": after(minutes=10),
        "endsAt": after(hours=1),
        "capacity": {"maxConcurrency": 1},
        "reason": "Month's end",
        "idempotencyKey": "close",
    }
    made = site.planner.post(PATH, body)
    assert (made["decision"], made["state"], made["note"]) == ("ADMIT", "SCHEDULED", "Month's end")
    again = site.second.post(PATH, body)
    assert (again["capacityReservationId"], again["replayed"]) == (made["capacityReservationId"], True)
    assert site.outsider.post(PATH, body)["reason"] == "OVERBOOKED"
    assert [len(each.get(PATH)["results"]) for each in (site.second, site.outsider)] == [1, 0]

    long = {"requirements": [{"resourceId": site.api, "estimatedDurationMs": 3_600_000}]}
    waiter = site.outsider.post("/api/v1/admissions", long)
    assert (waiter["decision"], waiter["reason"]) == ("QUEUE", "CAPACITY_RESERVED")
    assert site.second.post(f"{PATH}/{made['capacityReservationId']}/cancel", {})["state"] == "CANCELLED"
    assert site.outsider.act(waiter["admissionId"], "wait", waitMs=5000)["decision"] == "ADMIT"


def test_a_request_for_later_is_granted_at_its_time_to_a_caller_at_the_other_process(site):
    due = after(seconds=1.5)
    asked = site.planner.post(
        "/api/v1/admissions", {"requirements": [{"resourceId": site.api}], "notBefore": due}
    )
    assert (asked["reason"], site.balance()["reserved"]) == ("SCHEDULED", "0.00")
    assert site.second.act(asked["admissionId"], "wait", waitMs=10_000)["decision"] == "ADMIT"
    assert datetime.now(UTC) >= datetime.fromisoformat(due)


def test_scheduled_work_is_explained_and_cancelled_at_the_other_process(site):
    asked = {"requirements": [{"resourceId": site.api}], "notBefore": after(hours=1)}
    kept, cancelled = (site.planner.post("/api/v1/admissions", asked)["admissionId"] for _ in range(2))
    assert site.second.act(cancelled, "cancel")["state"] == "CANCELLED"
    assert site.second.get(f"/api/v1/admissions/{kept}/explanation")["reason"] == "SCHEDULED"
