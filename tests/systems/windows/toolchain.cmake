# Builds for Windows on x86-64 with Zig's Clang, against the Python in TARGET_PYTHON.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)

set(zig "${CMAKE_CURRENT_LIST_DIR}/../../../build/cross/tools/zig")
set(CMAKE_CXX_COMPILER "${zig}" c++ -target x86_64-windows-gnu)
set(CMAKE_CXX_ARCHIVE_CREATE "\"${zig}\" ar qcs <TARGET> <OBJECTS>")
set(CMAKE_CXX_ARCHIVE_FINISH "")
set(CMAKE_CXX_FLAGS_INIT -g0)

set(Python_INCLUDE_DIR "${TARGET_PYTHON}/include")
file(GLOB Python_LIBRARY "${TARGET_PYTHON}/libs/python3??.lib")
