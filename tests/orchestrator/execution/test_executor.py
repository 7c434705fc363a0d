"""Outcomes on their way from actors to the store."""

import pickle

import pytest

from tabsweep.orchestrator.execution import executor
from tabsweep.orchestrator.execution.executor import Ended, joined
from tabsweep.schemas.outcomes import Failure
from tabsweep.workers.outcomes import Outcomes


def failures(*task_ids):
    outcomes = Outcomes(failures=[Failure(task_id=one, error=f"β of {one}") for one in task_ids])
    return Ended(outcomes.packed(), len(task_ids))


@pytest.mark.parametrize("protocol", [4, 5])
def test_outcomes_arrive_as_they_were_sent_even_the_empty_tables(protocol):
    sent = failures("a", "b")
    assert pickle.loads(pickle.dumps(sent, protocol)) == sent


def test_batches_that_end_together_become_one_unless_they_are_large(monkeypatch):
    several = [failures("a", "b"), failures("c")]
    assert list(joined(several)) == [failures("a", "b", "c")]
    assert list(joined([])) == []
    monkeypatch.setattr(executor, "JOINED_BYTES", 10)
    assert list(joined(several)) == several
