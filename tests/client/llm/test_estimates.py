import json

import pytest

from capacity_client.llm.estimates import Estimates, size_of

PICTURE = {"type": "image", "source": {"type": "base64", "data": "A" * 2_000_000}}


def size(endpoint="messages", content="x" * 9000, **body):
    body = {"model": "m", "messages": [{"role": "user", "content": content}], **body}
    return size_of(endpoint, body, json.dumps(body).encode())


def test_tokens_are_held_at_the_density_of_recent_calls_and_money_at_one_a_byte():
    estimates, call = Estimates(), size(max_tokens=50)
    held = [estimates.requirement(call)]
    for tokens, times in ((6000, 1), (100, 31), (100, 1)):
        for _ in range(times):
            estimates.learn(call, tokens, 10)
        held.append(estimates.requirement(call))
    assert [round(each["input_tokens"], -2) for each in held] == [3000, 6000, 6000, 2300]
    assert {each["worst_case"]["input_tokens"] for each in held} == {call.text_bytes}


@pytest.mark.parametrize("part", [PICTURE, {"type": "tool_result", "content": [PICTURE]}])
def test_a_picture_is_not_counted_by_its_bytes(part):
    assert 5000 < Estimates().requirement(size(content=[part]))["worst_case"]["input_tokens"] < 5300


def test_text_that_looks_like_an_attachment_is_still_text():
    call = size(content=[{"type": "tool_use", "input": {"type": "file", "text": "x" * 9000}}])
    assert (call.unseen, call.text_bytes > 9000) == (0, True)


def test_input_that_the_request_only_points_to_is_learnt():
    estimates, call = Estimates(), size("responses", "Go on.", previous_response_id="earlier")
    estimates.learn(call, 80_000, 9000)
    held = estimates.requirement(call)
    assert (held["input_tokens"], held["output_tokens"]) == (80_000, 9000)


@pytest.mark.parametrize(
    ("endpoint", "body", "output"),
    [
        ("completions", {"max_completion_tokens": 70, "n": 3}, 210),
        ("completions", {"max_tokens": 70, "prompt": ["One", "Two"]}, 140),
        ("completions", {"max_tokens": 70, "prompt": [17, 4, 9]}, 70),
        ("responses", {}, 4096),
        ("embeddings", {}, 0),
    ],
)
def test_output_is_held_at_the_requests_maximum(endpoint, body, output):
    assert Estimates().requirement(size(endpoint, **body))["output_tokens"] == output
