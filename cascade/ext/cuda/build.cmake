# Builds the `_cuda` module. Included by the top CMakeLists.txt.
set(CASCADE_CUDA "" CACHE STRING "Build the CUDA kernels: AUTO (if nvcc can), ON or OFF")
set(cuda_mode "${CASCADE_CUDA}")
if(cuda_mode STREQUAL "")
  set(cuda_mode "$ENV{CASCADE_CUDA}")
endif()
string(TOUPPER "${cuda_mode}" cuda_mode)
if(cuda_mode MATCHES "^(OFF|0|FALSE|NO)$")
  return()
elseif(cuda_mode MATCHES "^(ON|1|TRUE|YES)$")
  set(cuda_required TRUE)
elseif(NOT cuda_mode MATCHES "^(AUTO)?$")
  message(FATAL_ERROR "CASCADE_CUDA must be AUTO, ON or OFF, not ${cuda_mode}")
endif()

macro(do_without_cuda reason)
  if(cuda_required)
    message(FATAL_ERROR "CASCADE_CUDA is ON, but ${reason}")
  endif()
  message(STATUS "Building for the CPU only: ${reason}")
  return()
endmacro()

# NVIDIA's installers and JetPack leave nvcc off the PATH.
if(NOT DEFINED ENV{CUDACXX})
  find_program(CASCADE_NVCC nvcc PATHS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
  if(CASCADE_NVCC)
    set(ENV{CUDACXX} "${CASCADE_NVCC}")
  endif()
endif()
set(chosen_architectures "${CMAKE_CUDA_ARCHITECTURES}")
if(NOT chosen_architectures)
  set(chosen_architectures "$ENV{CUDAARCHS}")
endif()
if(NOT chosen_architectures)
  set(CMAKE_CUDA_ARCHITECTURES OFF)  # they are listed below
endif()

include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  unset(CMAKE_CUDA_COMPILER CACHE)  # look again next time
  do_without_cuda("no nvcc was found that works with this C++ compiler; set CUDACXX to its path")
endif()
enable_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER_ID STREQUAL "NVIDIA" OR CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 11.8)
  do_without_cuda("the kernels need nvcc 11.8 or later, not ${CMAKE_CUDA_COMPILER_VERSION}")
endif()

set(here ${CMAKE_CURRENT_LIST_DIR})
add_library(cuda_kernels STATIC EXCLUDE_FROM_ALL
  ${here}/boost.cu ${here}/candidates.cu ${here}/device.cu ${here}/frames.cu ${here}/networks.cu
  ${here}/nms.cu ${here}/patches.cu ${here}/pyramid.cu ${here}/samples.cu ${here}/scan.cu
  ${here}/search.cu)
target_include_directories(cuda_kernels PRIVATE ${PROJECT_SOURCE_DIR}/cascade/ext)
set_target_properties(cuda_kernels PROPERTIES
  CUDA_STANDARD 17 CUDA_RUNTIME_LIBRARY Static CUDA_VISIBILITY_PRESET hidden)
# A fused multiply-add would round differently from the CPU.
target_compile_options(cuda_kernels PRIVATE --fmad=false)
if(CASCADE_WERROR)
  target_compile_options(cuda_kernels PRIVATE
    --Werror=all-warnings "-Xptxas=--warn-on-spills,--warning-as-error")
endif()

if(chosen_architectures)
  set(built_for "${chosen_architectures}")
else()
  # Machine code runs on the later chips of its generation too (80 on 86 and 89), except on Jetsons
  # (87 is Orin, 110 Thor). The sources are translated once, to the oldest PTX, which keeps the
  # build short; that PTX is also what the driver compiles for any other GPU.
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE supported)
  set(built_for "")
  foreach(architecture 60 70 75 80 87 90 100 110 120)
    if(supported MATCHES "sm_${architecture}([^0-9]|$)")
      list(APPEND built_for ${architecture})
    endif()
  endforeach()
  if(NOT built_for)
    do_without_cuda("nvcc supports none of the GPU generations that this version knows")
  endif()
  list(GET built_for 0 oldest)
  list(JOIN built_for ",sm_" codes)
  target_compile_options(cuda_kernels PRIVATE -Wno-deprecated-gpu-targets
    "--gpu-architecture=compute_${oldest}" "--gpu-code=sm_${codes},compute_${oldest}")
  list(TRANSFORM built_for PREPEND sm_)
  list(APPEND built_for PTX)
endif()
list(JOIN built_for " " built_for)

nanobind_add_module(_cuda NB_STATIC NB_SUPPRESS_WARNINGS ${here}/module.cpp)
target_link_libraries(_cuda PRIVATE cascade_flags cuda_kernels)
target_compile_definitions(_cuda PRIVATE $<$<BOOL:${CASCADE_WERROR}>:CASCADE_WERROR>
  "CASCADE_BUILT_WITH=\"nvcc ${CMAKE_CUDA_COMPILER_VERSION} for ${built_for}\"")
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_link_options(_cuda PRIVATE LINKER:--exclude-libs,ALL)  # our runtime stays apart from torch's
endif()

if(cuda_required)
  install(TARGETS _cuda LIBRARY DESTINATION cascade)
else()
  # Built while installing, where its failure cannot stop the CPU module from being installed.
  set_target_properties(_cuda PROPERTIES EXCLUDE_FROM_ALL TRUE)
  install(CODE "
    execute_process(COMMAND \"${CMAKE_COMMAND}\" --build \"${PROJECT_BINARY_DIR}\" --target _cuda
                    --config \"$<CONFIG>\" --parallel 4 RESULT_VARIABLE failed)
    if(failed)
      file(REMOVE \"$<TARGET_FILE:_cuda>\")
      message(WARNING \"The CUDA kernels did not build, so this install is for the CPU only.\")
    endif()")
  install(FILES $<TARGET_FILE:_cuda> DESTINATION cascade OPTIONAL)
endif()
