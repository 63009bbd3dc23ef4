# Builds for Linux on 64-bit Arm with Debian's GCC, which Raspberry Pi OS has too, against the
# Python in TARGET_PYTHON.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

file(GLOB Python_INCLUDE_DIR "${TARGET_PYTHON}/include/python3.*")
