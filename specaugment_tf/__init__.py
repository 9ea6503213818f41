"""SpecAugment and log-mel front ends for TensorFlow and Keras."""

import importlib

import lazy_loader
import wrapt

__version__ = "0.4.0"

# Each name in __init__.pyi is imported at its first use, so that TensorFlow loads only if needed.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _register_layers(_keras: object) -> None:
    """A saved model must load even if the program names none of the layers in it.

    Importing TensorFlow imports Keras, and so calls this. Each folder that the layers need imports
    TensorFlow in its `__init__.py`, so that none of its modules is half imported at that moment.
    """
    for module in "augmentations", "front_ends", "normalization":
        importlib.import_module(f"{__name__}.layers.{module}")


for _name in "keras", "tf_keras":
    wrapt.register_post_import_hook(_register_layers, _name)
