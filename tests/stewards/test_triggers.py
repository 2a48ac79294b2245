import contextlib
import time
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stoneforge.core.errors import StoneforgeError
from stoneforge.smithy.stewards.conditions import compile_condition
from stoneforge.smithy.stewards.triggers import next_time, parse_trigger

PAYLOAD = {"task": {"title": "Fix it! && more", "priority": 2, "tags": ["db"], "assignee": None}}


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("task.priority <= 2 and 'db' in task.tags", True),
        ("task.priority === 2 && !task.tags.includes('ui')", True),
        ("task.priority !== 2 || task?.assignee", False),
        ("task.title == 'Fix it! && more'", True),
        ("task.title.startsWith('Fix') and task.tags.length > 0", True),
        ("task.assignee == null and plan.status == undefined", True),
        ("task['priority'] in [1, 3]", False),
        ("task.title > 3", False),
        ("task.__class__", False),
    ],
)
def test_conditions(text, holds):
    assert bool(compile_condition(text)(PAYLOAD)) is holds


@pytest.mark.parametrize(
    "text", ["open('x')", "task.priority = 2", "2 ** 99", "[x for x in task]", "(" * 400, "a" * 501]
)
def test_a_condition_is_never_code(text):
    with pytest.raises(StoneforgeError, match="condition"):
        compile_condition(text)


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from([*"()[].!'\"\\<-1 \0\n,", "task", "tags", "&&", "==", " in ", "not "]))
)
def test_any_condition_is_refused_or_gives_an_answer(parts):
    test = None
    with contextlib.suppress(StoneforgeError):
        test = compile_condition("".join(parts))
    assert test is None or test(PAYLOAD) == test(PAYLOAD)


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        (" 0  9 * * MON-fri\r\n", "0 9 * * MON-fri"),
        ("@Daily", "@Daily"),
        ("Weekly", "@weekly"),
        ("0 0 9 * * *", "0 0 9 * * *"),
        ("Task.Landed", "task_landed"),
        ("task-failed IF failures > 1", "task_failed if failures > 1"),
    ],
)
def test_triggers_as_people_type_them(typed, read):
    assert str(parse_trigger(typed)) == read


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("0 25 * * *", "bad hour"),
        ("0 0 30 2 *", "no cron schedule"),
        ("* * *", "number of fields"),
        ("task_done", "task_completed"),
        ("every day", "no event"),
    ],
)
def test_a_trigger_that_could_never_fire_is_refused(typed, cause):
    with pytest.raises(StoneforgeError, match=cause):
        parse_trigger(typed)


@pytest.fixture
def new_york(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("schedule", "month", "day"), [("30 2 * * *", 3, 7), ("30 1 * * *", 10, 31)]
)
def test_a_daily_schedule_fires_once_a_day_when_the_clocks_change(new_york, schedule, month, day):
    moments = [datetime(2026, month, day).timestamp()]
    for _ in range(3):
        moments.append(next_time(schedule, moments[-1]))
    days = [datetime.fromtimestamp(moment).toordinal() for moment in moments]
    assert [each - days[0] for each in days[1:]] == [0, 1, 2]


def test_of_a_day_and_a_weekday_either_is_enough():
    thursday = datetime(2026, 1, 1).timestamp()
    assert datetime.fromtimestamp(next_time("0 9 13 * fri", thursday)) == datetime(2026, 1, 2, 9)
