// Compiled once per instruction set, which CASCADE_ISA names.
#define CASCADE_QUOTED(text) #text
#define CASCADE_TEXT(text) CASCADE_QUOTED(text)

// clang-format off
#include CASCADE_TEXT(cpu/simd/CASCADE_ISA.hpp)
// clang-format on

#include "cpu/kernels/fill.hpp"
#include "cpu/kernels/learning.hpp"
#include "cpu/kernels/overlap.hpp"
#include "cpu/kernels/samples.hpp"
#include "cpu/kernels/scan.hpp"
#include "cpu/kernels/screen.hpp"
#include "cpu/kernels/search.hpp"

namespace cascade::CASCADE_ISA {

const Kernels kKernels{CASCADE_TEXT(CASCADE_ISA),
                       scan_tile,
                       cut_patch,
                       integrate,
                       test_group,
                       classify,
                       fill_lbp,
                       fill_haar,
                       search,
                       screen,
                       {find_suppressed<float>, find_suppressed<double>},
                       &networks::kNetworkKernels};

}  // namespace cascade::CASCADE_ISA
