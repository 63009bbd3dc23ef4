PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NATIVE := pyproject.toml CMakeLists.txt $(shell find cascade/ext -type f) $(wildcard cascade/export/runtime/*.h)
# The newest Python that our dependencies support. Without it, its test skips. CI puts it in build/.
NEWEST_PYTHON ?= $(shell PATH="$(CURDIR)/build/python/bin:$$PATH" command -v python3.15)

.PHONY: demo test test-all newest lint bench bench-accuracy face-model

# Trains on samples/ and draws what it finds in a picture that it has not seen.
demo: $(VENV)/installed
	$(BIN)/cascade train --pos samples/coins
	$(BIN)/cascade detect samples/coins.jpg --draw out
	$(BIN)/cascade count samples/coins.jpg

test: lint build/opencv5 newest
	$(BIN)/pytest -n auto --dist worksteal -m "not slow"

test-all: test build/oldest/installed
	$(BIN)/pytest -n auto --dist worksteal -m slow

lint: $(VENV)/installed-for-tests lint-js
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy cascade cli

# Both need DATA, and `bench` also PEER_BIN: see docs/performance.md.
bench: $(VENV)/installed
	$(BIN)/python benchmarks/speed.py $(DATA)

bench-accuracy: $(VENV)/installed
	$(BIN)/python benchmarks/accuracy.py $(DATA) $(if $(PEER),--peer $(PEER))

# The recipe of the bundled model.
face-model: $(VENV)/installed
	mkdir -p build
	printf 'preset = "accurate"\nstop_acceptance = 5e-7\n' > build/face.toml
	$(BIN)/cascade train --pos $(DATA)/faces/train/pos --neg $(DATA)/faces/train/neg \
		--neg $(DATA)/backgrounds/train/neg --config build/face.toml -o build/face.xml
	cp build/face.xml cascade/model/face.xml

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: $(NATIVE) | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	$(BIN)/python -m compileall -q cascade cli
	touch $@

# One GPU architecture keeps the build short; `make test-all` compiles for all.
$(VENV)/installed-for-tests: $(NATIVE) | $(BIN)/python
	CUDAARCHS=$${CUDAARCHS:-90} CMAKE_ARGS="-DCASCADE_WERROR=ON" \
		$(BIN)/python -m pip install --quiet --no-compile -e ".[test]"
	$(BIN)/python -m compileall -q cascade cli
	touch $@ $(VENV)/installed

# A test puts this folder first on the path, to run with OpenCV 5 alone.
build/opencv5: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-deps --target $@ "opencv-python-headless>=5,<6"

newest: $(if $(NEWEST_PYTHON),build/newest/installed)

# The project as a fresh install gets it on that Python, with the newest release of everything.
build/newest/installed: $(NATIVE)
	"$(NEWEST_PYTHON)" -m venv --clear $(@D)
	CASCADE_CUDA=OFF CXXFLAGS=-O1 $(@D)/bin/pip install --quiet --no-compile \
		--config-settings=cmake.build-type=None -e . pytest hypothesis
	touch $@

# The project built and run with the oldest release that each pin allows. -O1 saves a minute.
build/oldest/installed: $(NATIVE)
	$(PYTHON) -m venv $(@D)
	$(PYTHON) tests/oldest.py > $(@D)/requirements.txt
	$(@D)/bin/pip install --quiet --no-compile -r $(@D)/requirements.txt pytest hypothesis
	CASCADE_CUDA=OFF CXXFLAGS=-O1 $(@D)/bin/pip install --quiet --no-deps --no-build-isolation \
		--config-settings=cmake.build-type=None -e .
	touch $@

include cross.mk gpu.mk js.mk
