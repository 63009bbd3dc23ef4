cmake_minimum_required(VERSION 3.24)
project(cascade LANGUAGES CXX)

option(CASCADE_WERROR "Treat compiler warnings as errors" OFF)
option(CASCADE_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

# What every C++ target of ours links. A fused multiply-add would round differently from cv2,
# and from one machine to the next.
add_library(cascade_flags INTERFACE)
target_include_directories(cascade_flags INTERFACE ${PROJECT_SOURCE_DIR}/cascade/ext)
target_link_libraries(cascade_flags INTERFACE Threads::Threads)
if(MSVC)
  # Before Visual Studio 2022, /fp:precise fuses too. So does clang-cl's.
  target_compile_options(cascade_flags INTERFACE
    /W3 /permissive- /fp:$<IF:$<VERSION_LESS:${MSVC_VERSION},1930>,strict,precise>
    $<$<CXX_COMPILER_ID:Clang>:/clang:-ffp-contract=off>
    $<$<BOOL:${CASCADE_WERROR}>:/WX>)
else()
  target_compile_options(cascade_flags INTERFACE
    -Wall -Wextra -ffp-contract=off -fno-math-errno -fno-trapping-math
    $<$<CXX_COMPILER_ID:GNU>:-fno-tree-reassoc>  # it would undo the sharing of LBP's differences
    $<$<BOOL:${CASCADE_WERROR}>:-Werror>)
endif()
if(CASCADE_SANITIZE)
  target_compile_options(cascade_flags INTERFACE
    -fsanitize=address,undefined -fno-sanitize-recover=all -g1)
  target_link_options(cascade_flags INTERFACE -fsanitize=address,undefined)
endif()

add_subdirectory(cascade/ext/cpu)
include(cascade/ext/cuda/build.cmake OPTIONAL)
