import gc
import signal
import socket
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from capacity_client import ApiError, Client, ClientClosed, Unreachable
from tests.support.waiting import eventually


@pytest.fixture
def script(site):
    """Starts a program in which `client` and `RESOURCE` exist."""
    started = []

    def start(text, url=site.url):
        opening = f"import os, sys, time, capacity_client\nRESOURCE = {site.resource!r}\n"
        opening += f"client = capacity_client.Client({url!r}, {site.key!r})\n"
        command = [sys.executable, "-c", opening + textwrap.dedent(text)]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for program in started:
        program.kill()


def test_a_service_that_stays_away_is_raised_and_the_work_does_not_run():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with Client(f"http://127.0.0.1:{silent.getsockname()[1]}", "key", retry_for=0.2) as client:
            with pytest.raises(Unreachable, match=r"127\.0\.0\.1"), client.admit(resource="api"):
                pytest.fail("The work ran ungoverned.")
            with pytest.raises(Unreachable):
                client.snapshot()


def test_an_address_that_is_not_the_service_is_named_as_such(site, relay):
    relay.fault = lambda path, body: 200
    with Client(relay.url, site.key) as client, pytest.raises(ApiError, match="Check the URL"):
        client.dry_run(resource=site.resource)


def test_a_waiter_given_up_in_an_outage_leaves_the_queue_afterwards(site, relay):
    site.occupy()
    relay.fault = lambda path, body: 503 if len(relay.calls) > 1 else None
    with Client(relay.url, site.key, retry_for=0.3) as client:
        with pytest.raises(Unreachable), client.admit(resource=site.resource):
            pass
        assert site.load() == (1, 1)
        relay.come_back()
        site.await_load(1, 0)


def test_closing_sends_a_report_that_an_outage_held_back(site, relay):
    with Client(relay.url, site.key) as client:
        with client.admit(resource=site.resource) as lease:
            lease.add_usage(cost="0.30")
            relay.go_down()
        assert site.load() == (1, 0)
        relay.come_back()
    assert (site.load(), site.money()) == ((0, 0), ("0.30", "0.00"))


def test_closing_raises_when_a_report_cannot_be_sent(site, relay, caplog):
    client = Client(relay.url, site.key, retry_for=0.1)
    with client.admit(resource=site.resource) as lease:
        relay.go_down()
    with pytest.raises(Unreachable, match="unreported: 1"):
        client.close()
    assert lease.admission_id in caplog.text


def test_closing_turns_waiters_away_and_lets_running_work_finish(site):
    client = Client(site.url, site.key)
    wait = client.admit(resource=site.resource)(print)
    with ThreadPoolExecutor() as pool, client.admit(resource=site.resource) as lease:
        waiter = pool.submit(wait)
        site.await_load(1, 1)
        client.close()
        assert (type(waiter.exception()), site.load()) == (ClientClosed, (1, 0))
    assert site.state(lease.admission_id) == "COMPLETED"
    with pytest.raises(ClientClosed):
        wait()


def test_a_client_that_is_dropped_leaves_no_thread(site):
    before = set(threading.enumerate())
    with Client(site.url, site.key).admit(resource=site.resource):
        [thread] = [each for each in set(threading.enumerate()) - before if each.name == "capacity-client"]
    gc.collect()
    eventually(lambda: not thread.is_alive())
    assert site.money() == ("0.01", "0.00")


@pytest.mark.parametrize(("occupied", "charged"), [(True, "0.00"), (False, "0.01")])
def test_ctrl_c_leaks_nothing_while_waiting_or_working(site, script, occupied, charged):
    free = site.occupy() if occupied else None
    program = script("""
        with client.admit(resource=RESOURCE, on_queued=lambda _: print(flush=True)):
            print(flush=True)
            time.sleep(60)
    """)
    program.stdout.readline()
    program.send_signal(signal.SIGINT)
    assert program.communicate()[1].endswith("KeyboardInterrupt\n")
    if free:
        free()
    assert (site.load(), site.money()) == ((0, 0), (charged, "0.00"))


def test_a_process_that_ends_reports_the_work_of_its_daemon_threads(site, script):
    program = script("""
        import threading
        inside = threading.Event()

        @client.admit(resource=RESOURCE)
        def work():
            capacity_client.current_lease().add_usage(cost="0.20")
            inside.set()
            time.sleep(60)

        threading.Thread(target=work, daemon=True).start()
        inside.wait()
    """)
    assert program.communicate() == ("", "")
    assert (site.load(), site.money()) == ((0, 0), ("0.20", "0.00"))


def test_a_thread_that_outlives_the_main_one_can_still_connect_by_name(site, script):
    text = """
        import threading

        def work():
            threading.main_thread().join()
            with client.admit(resource=RESOURCE):
                pass

        threading.Thread(target=work).start()
    """
    assert script(text, site.url.replace("127.0.0.1", "localhost")).communicate() == ("", "")
    assert site.money() == ("0.01", "0.00")


def test_a_forked_child_uses_the_client_and_leaves_its_parents_lease_alone(site, script):
    site.configure(slots=2)
    program = script("""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        with client, client.admit(resource=RESOURCE) as lease:
            if os.fork() == 0:
                with client.admit(resource=RESOURCE):
                    pass
                sys.exit()
            print(os.wait()[1], client.admission(lease.admission_id).state)
        print(lease.admission.state)
    """)
    assert program.communicate() == ("0 ADMITTED\nCOMPLETED\n", "")
    assert (site.load(), site.money()) == ((0, 0), ("0.02", "0.00"))
