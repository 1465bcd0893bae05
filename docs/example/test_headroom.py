import pytest
from headroom import Headroom

import kvsim
from kvsim import testing


@pytest.mark.parametrize("rule", testing.POLICY_RULES)
def test_keeps_the_rules(rule):
    testing.assert_keeps(rule, Headroom)


def test_the_second_of_two_growing_requests_waits():
    trace = kvsim.Trace.from_arrays(prompt=[64, 64], output=[80, 80], time=[0, 0])

    run = kvsim.run(trace, admission=Headroom, **testing.small_engine(10))

    testing.assert_meets(run, "preemptions.total == 0", "requests.finished == 2")
