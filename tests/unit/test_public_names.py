import re
from pathlib import Path

import specaugment_tf as sa


def test_the_unit_tests_use_every_public_name():
    directory = Path(__file__).parent
    shared_paths = [directory.parent / name for name in ("layer_cases.py", "own_operations.py")]
    paths = [*directory.glob("test_*.py"), *shared_paths]
    used_names = {name for path in paths for name in re.findall(r"\bsa\.(\w+)", path.read_text())}
    assert set(sa.__all__) - used_names == set()
