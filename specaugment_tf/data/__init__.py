"""`tf.data`: the mapper, audio files, records and ready-made pipelines. No Keras."""
