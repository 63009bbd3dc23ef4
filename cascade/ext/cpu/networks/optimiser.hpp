// Muon for the hidden layers' filters, and Adam for all other numbers.
#pragma once

#include <vector>

#include "cpu/networks/network.hpp"

namespace cascade {

class Optimiser {
 public:
  explicit Optimiser(Network&);
  // Moves the network's weights against the gradients of its last pass.
  void step(float muon_rate, float adam_rate, int threads);

 private:
  struct Moments {
    std::vector<float> first, second;
  };
  struct LayerState {
    std::vector<float> gradients, update;
    Moments filters, norms;
  };

  void muon(size_t layer, float rate);
  void adam(Moments&, const float* gradients, float rate, float* values) const;

  Network& network_;
  std::vector<LayerState> states_;
  float first_bias_ = 1, second_bias_ = 1;  // what Adam's moments still hold of their zero start
};

}  // namespace cascade
