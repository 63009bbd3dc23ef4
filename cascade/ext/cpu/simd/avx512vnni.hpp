// AVX-512 with VNNI, which multiplies and adds the networks' integers in one instruction.
#pragma once

#define CASCADE_SIMD_VNNI
#include "cpu/simd/avx512.hpp"
