"""The package loads TensorFlow only when it is needed, and its layers whenever Keras is there."""

import pytest
from helpers import ROOT, run_python


@pytest.mark.parametrize("arguments", ["--help", "--version", "policies", "policies LD"])
def test_the_light_commands_do_not_load_tensorflow(arguments):
    script = """
import atexit, sys
from specaugment_tf import cli
atexit.register(lambda: print({"tensorflow", "keras", "numpy"} & set(sys.modules)))
sys.exit(cli.run())
"""
    *printed, loaded = run_python("-c", script, *arguments.split()).splitlines()
    assert printed
    assert loaded == "set()"


@pytest.mark.parametrize(
    "start",
    [
        "import specaugment_tf, keras",
        "import specaugment_tf, tensorflow",
        "import tensorflow, specaugment_tf",
        "from specaugment_tf import spec_augment",
        "from specaugment_tf import SpecAugment",
        "from specaugment_tf import mapper",
    ],
)
def test_keras_knows_the_layers_in_any_order_of_imports(start):
    script = f"""
{start}
import keras
for name in "SpecAugment", "STFT", "UtteranceNormalization":
    found = keras.utils.get_registered_object("specaugment_tf>" + name)
    assert issubclass(found, keras.layers.Layer)
"""
    run_python("-c", script)


def test_each_folder_that_the_layers_need_imports_tensorflow_first():
    folders = {path.parent for path in (ROOT / "specaugment_tf").glob("*/__init__.py")}
    without = [
        f.name for f in folders if "import tensorflow" not in (f / "__init__.py").read_text()
    ]
    assert sorted(without) == ["corpora", "data"]
