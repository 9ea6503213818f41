# Every target makes the environment it needs. TensorFlow has no build for Python 3.15 yet, and Addons has none past 3.11.
PYTHON ?= python$(shell cat .python-version)
ADDONS_PYTHON ?= python3.11
# Each worker takes a run of neighbouring tests, which share their compiled kernels.
PYTEST = -m pytest -q -n 2 --dist worksteal
# pip installs with --no-compile, so Python must cache the bytecode of what the tests import.
export PYTHONDONTWRITEBYTECODE :=

# The tests that depend on Keras's version or backend.
LAYER_TESTS = tests/unit/test_layers.py tests/unit/test_layer_state.py tests/unit/test_layouts.py \
	tests/unit/test_masks.py tests/integration/test_layers.py tests/integration/test_masks.py
SAVING_TESTS = tests/unit/test_private.py tests/integration/test_saving.py
ADDONS_KEYWORDS = addons or migrating or saving or stored or two_workers or fit_trains or warm_up \
	or (unit and (layer or layouts or masks or normalization or private or compiled))

.PHONY: demo environments test test-all test-slow test-addons test-oldest test-jax lint
.PHONY: bench bench-scaling bench-corpora bench-round-trips bench-presets

demo: .venv/.plot
	.venv/bin/specaugment-tf preview --seed 1 -o preview.png

environments: .venv/.test-all .venv-addons/.test .venv-oldest/.test

test: .venv/.test
	.venv/bin/python $(PYTEST) specaugment_tf tests/unit

test-all: test test-slow

test-slow: .venv/.test-all
	.venv/bin/python $(PYTEST) tests/end_to_end tests/integration

# TensorFlow 2.15 and Keras 2: Addons and I/O, the layers, tf.data, saving, and fit on two workers.
test-addons: .venv-addons/.test
	.venv-addons/bin/python $(PYTEST) tests/unit tests/integration -k "$(ADDONS_KEYWORDS)"

# The oldest Keras 3. Compiling does not depend on Keras, so its tests are left out.
test-oldest: .venv-oldest/.test
	.venv-oldest/bin/python $(PYTEST) $(LAYER_TESTS) $(SAVING_TESTS) -k "not xla"

# The layers on Keras's JAX backend, with four devices.
test-jax: .venv/.test-all
	KERAS_BACKEND=jax JAX_PLATFORMS=cpu JAX_NUM_CPU_DEVICES=4 .venv/bin/python $(PYTEST) \
		$(LAYER_TESTS) tests/integration/test_jax.py

lint: .venv/.test-all
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

bench: .venv/.test .venv-addons/.test .venv-torch/.ready .venv-kapre/.ready
	.venv/bin/python -m benchmarks.run

bench-scaling: .venv/.test
	.venv/bin/python -m benchmarks.scaling

bench-corpora: .venv/.test
	.venv/bin/python -m benchmarks.corpora

bench-round-trips: .venv/.test
	.venv/bin/python -m benchmarks.round_trips

bench-presets: .venv-presets/.ready
	.venv-presets/bin/python -m benchmarks.presets

# Fills the environment that holds the target with the target's REQUIREMENTS.
define install
	test -x $(@D)/bin/pip || $(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q --no-compile $(REQUIREMENTS)
	touch $@
endef

.venv/.plot: REQUIREMENTS = -e ".[plot]"
.venv/.test: REQUIREMENTS = -e ".[test]"
.venv/.test-all: REQUIREMENTS = -e ".[test,end-to-end,jax,lint]"
.venv-addons/.test: REQUIREMENTS = -e ".[test,addons]"
.venv-oldest/.test: REQUIREMENTS = -e ".[test]" tensorflow==2.16.2 keras==3.3.3 av==17.0.0 soxr==0.3.7 tqdm==4.60.0
# Kapre, too, needs a TensorFlow that has no build for the current Python.
.venv-addons/.test .venv-oldest/.test .venv-kapre/.ready: override PYTHON := $(ADDONS_PYTHON)
.venv/.test-all: | .venv/.test
.venv/.plot .venv/.test .venv/.test-all .venv-addons/.test .venv-oldest/.test: setup.cfg
	$(install)

.venv-%/.ready: REQUIREMENTS = -r $<
.venv-%/.ready: benchmarks/requirements-%.txt
	$(install)
