"""The base class of the built-in operations, whose sizes are inputs of their compiled kernels."""

import abc

import tensorflow as tf

from specaugment_tf.operation import Operation
from specaugment_tf.runtime.types import Nest


class SizedOperation(Operation):
    """An operation that samples from sizes given as tensors.

    TensorFlow never frees a compiled kernel. Operations that differ only in their sizes have the
    same `erase_sizes` result, and so share one kernel.

    Attributes:
        stream_name: Identifies the random stream. Changing it changes what a seed samples.
    """

    stream_name: str

    @abc.abstractmethod
    def get_sizes(self, mels: int) -> Nest:
        """Return the Python number, or the tuple of them, that `sample` needs.

        Raises:
            ValueError: If a size does not fit `mels` mel channels.
        """

    @abc.abstractmethod
    def erase_sizes(self, mels: int) -> "SizedOperation":
        """Return a copy that keeps only the fields that `sample` and `apply` read from `self`."""

    @abc.abstractmethod
    def sample(
        self, sizes: Nest, seed: tf.Tensor, lengths: tf.Tensor, mels: int, strength: tf.Tensor
    ) -> Nest:
        """Implement `draw`, given the result of `get_sizes` as numbers or as scalar tensors."""

    def draw(self, seed: tf.Tensor, lengths: tf.Tensor, mels: int, strength: tf.Tensor) -> Nest:
        return self.sample(self.get_sizes(mels), seed, lengths, mels, strength)
