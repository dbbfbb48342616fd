"""The codes of errors that a caller can act on, each with its status."""

CODES = {
    "INVALID_INPUT": "400. A value is bad, or a key or parameter is unknown or repeated. `field` says where.",
    "UNAUTHENTICATED": "401. There is no key, or it is revoked or expired.",
    "FORBIDDEN": "403. The key's role, priority, binding or resources do not allow it.",
    "SECOND_PERSON_REQUIRED": "403. The author of a change cannot approve it.",
    "NOT_FOUND": "404. The object is unknown, or is another tenant's. The answers are the same.",
    "METHOD_NOT_ALLOWED": "405. `Allow` lists the methods.",
    "NOT_ADMITTED": "409. Work that has not started cannot be renewed, completed or named as a parent.",
    "LEASE_EXPIRED": (
        "409. It is too late to renew or cancel. The slots may be someone else's, so stop the work and "
        "`complete` it."
    ),
    "ALREADY_FINISHED": "409. It has already ended in another way.",
    "OUTCOME_KNOWN": "409. Its outcome is known, so it cannot be reconciled.",
    "NOT_QUEUED": "409. It is no longer waiting.",
    "NOT_CHARGED": "409. Work that has not ended, or a credit, cannot be corrected.",
    "STALE_EDIT": "409. The object has changed since you read it.",
    "ID_TAKEN": (
        "409. The id is in use, perhaps by another tenant. Since this shows that an id exists, keep secrets "
        "out of ids."
    ),
    "WRONG_STATE": "409. The call does not fit the object's present state.",
    "ALREADY_DECIDED": "409. The change or the request has been answered.",
    "ALREADY_REQUESTED": "409. Such a raise has been requested already.",
    "KEY_ENDED": "409. The key is revoked or expired.",
    "HAS_TOP_UPS": "409. A budget that was topped up keeps its selectors, currency and period.",
    "TOO_MANY_TOP_UPS": (
        "409. The counter has about 500 top-ups that are yet to expire, or did so in the last 31 days."
    ),
    "USER_IN_USE": (
        "409. The user to erase has open work, or a key, resource, quota, budget or raise names them."
    ),
    "BODY_TOO_LARGE": "413. The body is over 1 MiB. Import a larger sheet in the admin.",
    "IDEMPOTENCY_KEY_REUSED": "422. The key was used for a different request.",
    "CALL_RATE_EXCEEDED": "429. The key calls faster than its call rate. Obey `Retry-After`.",
    "TOO_MANY_CALLS": "429. The caller has too many calls open. Obey `Retry-After`.",
    "HEADERS_TOO_LARGE": "431. The address and headers are over 64 KiB.",
    "OVERLOADED": "503. The process had no room, and did nothing. Repeat the call.",
    "CATCHING_UP": "503. The reports are more than 20 seconds' work behind. Ask again.",
    "OUTCOME_UNKNOWN": (
        "503. The database did not answer, so the call may have taken effect. Repeat it, and give an edit "
        "its `version`."
    ),
}
