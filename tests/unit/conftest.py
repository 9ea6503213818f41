import pytest
from helpers import run_uncompiled


@pytest.fixture(autouse=True)
def skip_compiling(request):
    """Run the formulas as plain operations, unless the test has the `compiled` marker.

    Tracing and compiling a policy takes seconds, and running it eagerly a tenth of one.
    """
    if request.node.get_closest_marker("compiled"):
        yield
    else:
        with run_uncompiled():
            yield


@pytest.fixture
def mode():
    """integration/test_compiled_kernels.py repeats the tests that use this in every mode."""
    return "eager"
