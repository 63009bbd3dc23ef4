// Turns runs of neighbouring values, one run for each lane, into vectors. It needs from a set:
//
//   kRunLength<V>  the values in a run
//   load_runs      a vector of runs: from starts[0], then from one block's number of lanes further
//   zip            the lanes of two vectors in turn, within each block of 16 bytes
//   unzip_blocks   the even and the odd blocks of two vectors, if a run has several
#pragma once

#include "cpu/kernels/compiler.hpp"

namespace cascade::CASCADE_ISA {

// Lane i of vector k is from[windows[i] + k]. The vectors are stored kStep apart.
template <class V, int kStep>
CASCADE_INLINE void transpose(const typename V::Lane* from, const int32_t* windows,
                              typename V::Lane* to) {
  constexpr int kBlockLanes = 16 / sizeof *from, kSets = kRunLength<V> / kBlockLanes;
  V sets[kSets][kBlockLanes];
  for (int g = 0; g < kSets; ++g) {
    V* set = sets[g];
    for (int k = 0; k < kBlockLanes; ++k)
      set[k] = load_runs(from, windows + g * V::lanes / kSets + k);
    for (int round = 1; round < kBlockLanes; round *= 2) {
      V zipped[kBlockLanes];
      for (int k = 0; k < kBlockLanes / 2; ++k)
        zip(set[k], set[k + kBlockLanes / 2], zipped[2 * k], zipped[2 * k + 1]);
      for (int k = 0; k < kBlockLanes; ++k) set[k] = zipped[k];
    }
  }
  for (int k = 0; k < kBlockLanes; ++k) {
    V own[kSets];
    for (int g = 0; g < kSets; ++g) own[g] = sets[g][k];
    if constexpr (kSets > 1)
      for (int round = 1; round < kSets; round *= 2) {
        V apart[kSets];
        for (int g = 0; g < kSets / 2; ++g)
          unzip_blocks(own[2 * g], own[2 * g + 1], apart[g], apart[g + kSets / 2]);
        for (int g = 0; g < kSets; ++g) own[g] = apart[g];
      }
    for (int g = 0; g < kSets; ++g) own[g].store(to + (g * kBlockLanes + k) * kStep * V::lanes);
  }
}

}  // namespace cascade::CASCADE_ISA
