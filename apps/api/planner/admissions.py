"""Asking, waiting and finishing."""

from collections.abc import Awaitable, Callable
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from apps.admission.turn.jobs import Job
from apps.admission.turn.replica import Replica
from apps.admission.turn.watches import Watch
from apps.api.planner import bodies, commands, readings
from apps.api.planner.http import Call, ProblemBody
from apps.api.planner.waiting import long_poll
from apps.kernel.model.answers import Answer
from apps.kernel.model.problems import Problem
from apps.kernel.model.requests import AdmissionRequest, Report


class Results(Struct):
    results: list[Answer | ProblemBody]


class Admissions(Struct):
    admissions: list[Answer]
    """Those that have left the queue; if none has, all of them as they stand."""


async def admit(call: Call) -> Answer:
    ask = bodies.read(call.body, bodies.Ask)
    if not ask.trace_id and (trace_id := call.trace_id()):
        ask = replace(ask, trace_id=trace_id)
    job = commands.admit(call, ask, header_key=call.header(b"Idempotency-Key"))
    if not ask.wait_ms or ask.dry_run:
        return await _submit(call, job)
    decide, replayed = job.run, False

    def run(replica: Replica) -> Answer:
        nonlocal replayed
        answer: Answer = decide(replica)
        replayed = answer.replayed
        return answer

    job.run = run
    answer = await _wait_for_one(call, job, ask.wait_ms)
    answer.replayed = replayed
    return answer


async def read(call: Call) -> Answer:
    answer, _ = await readings.read_admission(call)
    return answer


async def wait(call: Call) -> Answer:
    body = bodies.read(call.body, bodies.Wait)
    return await _wait_for_one(call, commands.collect(call, call.id, body), body.wait_ms)


async def renew(call: Call) -> Answer:
    return await _submit(call, commands.renew(call, call.id, bodies.read(call.body, bodies.Renew)))


async def complete(call: Call) -> Answer:
    return await _submit(call, commands.complete(call, call.id, bodies.read(call.body, Report)))


async def reconcile(call: Call) -> Answer:
    return await _submit(call, commands.reconcile(call, call.id, bodies.read(call.body, Report)))


async def cancel(call: Call) -> Answer:
    return await _submit(call, commands.cancel(call, call.id, bodies.read(call.body, bodies.Cancel)))


async def batch(call: Call) -> Results:
    steps: list[Callable[[Replica], Answer | ProblemBody]] = []
    ids, keys, requests = list[str](), list[tuple[str, str]](), list[tuple[str, AdmissionRequest]]()
    for raw in bodies.read(call.body, bodies.Batch).operations:
        try:
            job = commands.for_operation(call, bodies.read_operation(raw))
        except Problem as problem:
            job = Job(partial(_refuse, problem))
        steps.append(job.run)
        ids += job.ids
        keys += job.keys
        requests += job.requests

    def run(replica: Replica) -> Results:
        results: list[Answer | ProblemBody] = []
        for step in steps:
            replica.write_ahead()
            try:
                results.append(step(replica))
            except Problem as problem:
                results.append(ProblemBody.of(problem))
        return Results(results)

    results: Results = await call.runner.submit(Job(run, call.key, ids, keys, requests, size=len(steps)))
    return results


def _refuse(problem: Problem, replica: Replica) -> ProblemBody:
    return ProblemBody.of(problem)


async def waits(call: Call) -> Admissions:
    call.require_role(*commands.PLANNING)
    body = bodies.read(call.body, bodies.Waits)
    ids = list(dict.fromkeys(body.admission_ids))
    return Admissions(await long_poll(call, body.wait_ms, lambda watch: _check(call, ids, watch)))


def _submit(call: Call, job: Job) -> Awaitable[Answer]:
    return call.runner.submit(job)


async def _wait_for_one(call: Call, job: Job, wait_ms: int) -> Answer:
    first = job.run
    admission_ids: list[str] = []

    def attempt(watch: Watch | None) -> Job:
        if admission_ids:
            return _check(call, admission_ids, watch)

        def run(replica: Replica) -> list[Answer] | None:
            answer = first(replica)
            if watch is None or answer.decision != "QUEUE":
                return [answer]
            admission_ids[:] = [answer.admission_id]
            call.runner.watches.add(watch, admission_ids)
            return None

        job.run = run
        return job

    return (await long_poll(call, wait_ms, attempt))[0]


def _check(call: Call, admission_ids: list[str], watch: Watch | None) -> Job:
    """Collects those that have left the queue. If none has: starts the watch, or without one reads all."""
    caller = commands.narrowed(call)

    def run(replica: Replica) -> list[Answer] | None:
        kernel = replica.kernel
        left = [each for each in admission_ids if kernel.visible(caller, each).state != "QUEUED"]
        if left or watch is None:
            return [kernel.collect(caller, each) for each in left or admission_ids]
        call.runner.watches.add(watch, admission_ids)
        return None

    return Job(run, call.key, admission_ids)
