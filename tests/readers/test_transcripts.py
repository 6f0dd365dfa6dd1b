"""Chats and histories have no times or ids, so their order and content stand in."""

import json

import pytest

from tests.readers.samples import CHAT, answers, asks, ndjson, read

CALLS = [("pay", {"invoice": "A"}, "ok"), ("pay", {"invoice": "B"}, "error")]
OPENAI = [CHAT[0], asks("A", "B"), answers("B", "Error: no"), answers("A")]
ANTHROPIC = [
    {
        "role": "assistant",
        "content": [
            {"type": "text", "text": "Paying"},
            *({"type": "tool_use", "id": i, "name": "pay", "input": {"invoice": i}} for i in "AB"),
        ],
    },
    {
        "role": "user",
        "content": [
            {"type": "tool_result", "tool_use_id": "A"},
            {"type": "tool_result", "tool_use_id": "B", "content": "no", "is_error": True},
        ],
    },
]
RESPONSES = [
    *(
        {
            "type": "function_call",
            "call_id": i,
            "name": "pay",
            "arguments": json.dumps({"invoice": i}),
        }
        for i in "AB"
    ),
    {"type": "function_call_output", "call_id": "A", "output": "paid"},
    {"type": "function_call_output", "call_id": "B", "output": "Error: no"},
]
LEGACY = [
    message
    for i, result in (("A", "paid"), ("B", "Error: no"))
    for message in (
        {"role": "assistant", "function_call": asks(i)["tool_calls"][0]["function"]},
        {"role": "function", "name": "pay", "content": result},
    )
]
TRACEBACK = "Traceback (most recent call last):\n  File x\nValueError: no\n"


@pytest.mark.parametrize("messages", [OPENAI, ANTHROPIC, RESPONSES, LEGACY])
def test_each_vendors_calls_bare_wrapped_or_by_the_line(messages):
    for log in (
        messages,
        [messages],
        {"messages": messages},
        {"input": messages},
        ndjson(*messages),
    ):
        reading = read(log).clean()

        assert reading.calls == CALLS
        assert sorted(reading.events) == reading.events
        assert not any(one.timed or one.type == "output" for one in reading.events)


def test_conversations_are_told_apart_by_content_and_not_by_file():
    first, second = read(ndjson(CHAT, OPENAI)).clean().fields("message")

    assert first["run"] != second["run"]
    assert read(CHAT, source="a").fields() == read(CHAT, source="b").fields()


def test_each_tau_bench_run_has_a_scope_of_its_own():
    runs = [{"task_id": 4, "trial": trial, "traj": CHAT} for trial in (0, 1)]
    first, second = read(runs).clean().fields("executed")

    assert first["scope"] == first["run"] != second["scope"]
    assert second["run"].startswith("task-4-trial-1@")


def test_a_reused_call_id_takes_the_next_result():
    reading = read([asks("A"), answers("A", "Error: no"), asks("A"), answers("A")]).clean()

    assert [call.get("error") for call in reading.fields()] == ["Error: no", None]


def test_a_call_with_no_result_is_reported_and_kept():
    reading = read([asks("A")])

    assert reading.calls == [("pay", {"invoice": "A"}, None)]
    assert "no result is recorded" in reading.problems[0][1]


def test_a_huge_result_does_not_lose_its_call():
    assert read([asks("A"), answers("A", "x" * 2_000_000)]).clean().calls == CALLS[:1]


@pytest.mark.parametrize(
    "log",
    [
        {"messages": CHAT, "response": {"choices": [{"message": asks("B")}]}},
        [*CHAT, {"role": "model", "parts": [{"functionCall": {"name": "pay"}}]}],
        [*CHAT, {"role": "assistant", "content": [{"toolUse": {"name": "pay"}}]}],
        {"input": [*CHAT, {"type": "computer_call"}]},
    ],
)
def test_a_call_that_was_not_understood_is_never_passed_over(log):
    reading = read(log)

    assert (reading.calls, len(reading.problems)) == (CALLS[:1], 1)


@pytest.mark.parametrize(
    ("ending", "outputs"),
    [
        ("Done.\nFINAL ANSWER: 42\nCOMPLETE", [("42", "Lead")]),
        (f"I clicked.\n{TRACEBACK}FINAL ANSWER: 42", [("42", None)]),
        (f"It printed:\n```\n{TRACEBACK}```\nFINAL ANSWER: 42", [("42", "Lead")]),
        (f"I clicked.\n{TRACEBACK}", []),
    ],
)
def test_who_wrote_the_final_answer(ending, outputs):
    turns = [
        {"role": "human", "content": "End with\nFINAL ANSWER: [it]"},
        {"role": "Lead (termination condition)", "content": ending},
    ]
    reading = read({"history": turns}, source="logs/16.json.gz").clean()

    assert [turn["agent"] for turn in reading.fields("message")] == ["human", "Lead"]
    assert [(one["text"], one.get("agent")) for one in reading.fields("output")] == outputs
    assert reading.events[0].run.startswith("16@")
