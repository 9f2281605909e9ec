import pytest

import qrover


@pytest.fixture(scope="session")
def mapless_policy():
    """A short training; its table has as many states as that of a long one."""
    return qrover.train(qrover.Mapless(plans=2), steps=300_000).policy
