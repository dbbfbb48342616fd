"""A web process whose bounds are small and whose patience is short, so that tests can reach them."""

import sys

from apps.api.protection import open_calls

open_calls.MOST_PLANNER_CALLS = 20
open_calls.MOST_CONNECTIONS = 100
open_calls.MOST_BYTES_A_CALLER = 300_000
open_calls.MOST_BYTES = 500_000

if __name__ == "__main__":
    from capacity_platform import web

    # isort: split
    from apps.admission.turn import runner
    from apps.api.protection import seats
    from capacity_platform import connections

    web.TICKS_A_SWEEP = 1
    connections.PATIENCE_SECONDS, connections.IDLE_SECONDS = 1.5, 8
    runner.LONGEST_TURN_SECONDS = seats.LONGEST_WAIT_SECONDS = 2
    web.serve(int(sys.argv[1]))
