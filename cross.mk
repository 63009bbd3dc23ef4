# Builds a wheel for another system, installs it there, and runs the tests that depend on the
# system: for Windows under Wine, and for 64-bit Arm under qemu. Both need Linux on x86-64.
CROSS := build/cross
TOOLS := $(CROSS)/tools/bin
SOURCES := $(shell find cascade cli configs -type f -not -name '*.pyc')
# CMake wants the same version of Python on both sides.
CROSS_VERSION = $(shell $(PYTHON) -c "import sys; print('%d.%d' % sys.version_info[:2])")
CROSS_ABI = $(subst .,,$(CROSS_VERSION))
CROSS_TESTS ?= @tests/systems/selection.txt

windows_CONDA := win-64
windows_UV := x86_64-pc-windows-msvc
windows_TAG := win_amd64
windows_SUFFIX = .cp$(CROSS_ABI)-win_amd64.pyd
windows_SITE := Lib/site-packages

arm_CONDA := linux-aarch64
arm_UV := aarch64-manylinux_2_28
arm_TAG := linux_aarch64
arm_SUFFIX = .cpython-$(CROSS_ABI)-aarch64-linux-gnu.so
arm_SITE = lib/python$(CROSS_VERSION)/site-packages

.PHONY: test-windows test-arm needs-windows needs-arm
.PRECIOUS: $(CROSS)/%/python/ready $(CROSS)/%/installed

test-windows test-arm: test-%: $(CROSS)/%/installed $(CROSS)/models/ready
	CASCADE_NATIVE_MODELS=$(CROSS)/models tests/systems/$*/python -m pytest \
		-p no:cacheprovider -m "not slow" $(CROSS_TESTS)

needs = command -v $(1) >/dev/null || { echo "$(1) is missing. Install $(2)." >&2; exit 1; }

needs-windows:
	@$(call needs,micromamba,it from conda-forge)
	@$(call needs,wine,Debian's wine and wine64)

needs-arm:
	@$(call needs,micromamba,it from conda-forge)
	@$(call needs,qemu-aarch64,Debian's qemu-user)
	@$(call needs,aarch64-linux-gnu-g++,Debian's g++-aarch64-linux-gnu)

$(CROSS)/tools/ready:
	$(PYTHON) -m venv $(@D)
	$(TOOLS)/pip install --quiet --no-compile cmake nanobind ninja scikit-build-core uv
	touch $@

# pip would choose the dependencies of the system that it runs on, and uv can be told another.
$(CROSS)/%/python/ready: pyproject.toml | needs-% $(CROSS)/tools/ready
	test -d $(@D) || micromamba create --quiet --yes --prefix "$(CURDIR)/$(@D)" \
		--platform $($*_CONDA) --channel conda-forge python=$(CROSS_VERSION) >/dev/null
	$(TOOLS)/uv pip install --quiet --python $(TOOLS)/python --python-platform $($*_UV) \
		--only-binary :all: --compile-bytecode --target $(@D)/$($*_SITE) \
		-r pyproject.toml hypothesis pip pytest
	touch $@

# Zig brings a recent Clang and libc++, and Windows' headers.
$(CROSS)/windows/installed: | $(CROSS)/tools/zig
$(CROSS)/tools/zig: | $(CROSS)/tools/ready
	$(TOOLS)/pip install --quiet --no-compile ziglang
	ln -sf lib/python$(CROSS_VERSION)/site-packages/ziglang/zig $@

$(CROSS)/%/installed: $(CROSS)/%/python/ready $(NATIVE) $(SOURCES) tests/systems/%/toolchain.cmake
	rm -rf $(@D)/dist
	PATH="$(CURDIR)/$(TOOLS):$$PATH" CASCADE_CUDA=OFF SETUPTOOLS_EXT_SUFFIX=$($*_SUFFIX) \
		_PYTHON_HOST_PLATFORM=$($*_TAG) pip wheel --quiet --no-deps --no-build-isolation . \
		--wheel-dir $(@D)/dist -C build-dir=$(@D)/objects -C cmake.python-hints=false \
		-C cmake.toolchain-file=tests/systems/$*/toolchain.cmake -C install.strip=false \
		-C cmake.define.NB_SUFFIX=$($*_SUFFIX) -C cmake.define.Python_EXECUTABLE="$(CURDIR)/$(TOOLS)/python" \
		-C cmake.define.TARGET_PYTHON="$(CURDIR)/$(@D)/python" -C cmake.define.CASCADE_WERROR=ON
	tests/systems/$*/python -m pip install --quiet --no-index --no-deps --force-reinstall \
		--no-warn-script-location --root-user-action=ignore $(@D)/dist/*.whl
	touch $@

# What this machine trains, for the other systems to equal.
$(CROSS)/models/ready: $(VENV)/installed $(SOURCES) tests/systems_jobs.py
	rm -rf $(@D)
	$(BIN)/python tests/systems_jobs.py $(@D)
	touch $@
