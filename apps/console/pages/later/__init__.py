"""Work for later: capacity reservations, and requests that wait for their time."""
