"""How a TensorFlow peer is put at its best."""

import tensorflow as tf


def at_its_best(name, function, x):
    """A TensorFlow peer, traced for this very shape, with and without XLA."""
    for jit in False, True:
        traced = tf.function(lambda x: function(x), jit_compile=jit)
        yield name, "XLA" if jit else "graph", lambda traced=traced: traced(x), x.numpy()
