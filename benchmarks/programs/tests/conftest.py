from tests.conftest import (  # noqa: F401
    libraries,
    on_stand_in,
    private_cache,
    pytest_runtest_setup,
    shared,
    stand_in_gpu,
)
