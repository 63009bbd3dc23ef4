nanobind_add_module(_cpu NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE
  module.cpp boost.cpp grouping.cpp kernels.cpp nms.cpp parallel.cpp patches.cpp
  networks/examples.cpp networks/network.cpp networks/optimiser.cpp networks/run.cpp
  networks/trainer.cpp samples.cpp scan.cpp scan_plan.cpp screen.cpp shrink.cpp tracking.cpp
  weights.cpp footprint.cpp)
target_link_libraries(_cpu PRIVATE cascade_flags)
target_include_directories(_cpu PRIVATE ../../export/runtime)
install(TARGETS _cpu LIBRARY DESTINATION cascade)

# Add the sets from the oldest up: of an inline function that several objects hold, the linker
# keeps the first, and that one must run wherever any of them does.
function(add_instruction_set name)
  add_library(kernels_${name} OBJECT kernels/all.cpp)
  target_link_libraries(kernels_${name} PRIVATE cascade_flags)
  target_compile_definitions(kernels_${name} PRIVATE CASCADE_ISA=${name})
  target_compile_options(kernels_${name} PRIVATE ${ARGN})
  target_sources(_cpu PRIVATE $<TARGET_OBJECTS:kernels_${name}>)
endfunction()

set(processor ${CMAKE_SYSTEM_PROCESSOR})
if(CMAKE_OSX_ARCHITECTURES)
  set(processor "${CMAKE_OSX_ARCHITECTURES}")
endif()

add_instruction_set(baseline)
if(processor MATCHES "^(x86_64|AMD64|amd64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  target_compile_definitions(_cpu PRIVATE CASCADE_X86)
  if(MSVC)
    add_instruction_set(avx2 /arch:AVX2)
    add_instruction_set(avx512 /arch:AVX512)
  else()
    # On x86 GCC orders instructions only after assigning registers, which LBP's loop runs out of.
    set(scheduling "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
    add_instruction_set(avx2 -mavx2 -mbmi -mbmi2 "${scheduling}")
    # GCC 12 warns of the undefined vectors inside its own AVX-512 intrinsics.
    add_instruction_set(avx512 -mavx512f -mavx512bw -mbmi -mbmi2 "${scheduling}"
      "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized;-Wno-maybe-uninitialized>")
  endif()
elseif(processor MATCHES "^(aarch64|arm64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8 AND NOT MSVC)
  target_compile_definitions(_cpu PRIVATE CASCADE_ARM64)
  add_instruction_set(neon)
endif()
