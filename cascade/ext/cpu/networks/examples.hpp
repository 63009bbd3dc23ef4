// Draws fresh training examples for the proposer or the refiner, and judges what it says of them.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/networks/kernels.hpp"
#include "cpu/networks/loss.hpp"

namespace cascade {

struct Labelled {
  Edges edges;
  int32_t label;  // a class's number, kUnknownClass or kIgnored
};

// A scene, or a part of one.
struct Sheet {
  struct Level {
    const uint8_t* pixels;
    int width, height;
  };
  std::vector<Level> levels;  // each half the size of the one before
  std::vector<Labelled> boxes;
  float least, largest;  // the sizes of the objects that detection looks for, in its pixels
};

// A box to look at.
struct Spot {
  int32_t sheet;
  Edges edges;
};

// The fields are explained in training/networks/recipe.py.
struct Recipe {
  float objects, candidates, mistakes;
  float shift, zoom, stretch, turn;
  float tint, light, haze, saturation, paste;
  float context;
  LossRule loss;
};

// The eight ways to lay a square down are numbered by three bits: swap the axes (4), and then turn
// the first (1) and the second (2) around.
struct Poses {
  std::vector<int> allowed;
  std::vector<int> keeping_class;  // for each class, a bit for each pose that leaves it as it is
};

class Random;

class Examples {
 public:
  // `cell` is the side of the proposer's cells, or 0 for the refiner.
  Examples(std::vector<Sheet>, std::vector<Spot> candidates, const Recipe&, Poses, int side,
           int channels, int cell, int batch);

  // Threads may call these two at once for different examples.
  void draw(int example, uint64_t seed, uint8_t* patch);
  void judge(int example, const float* outputs, int n_outputs, float* gradients);
  // Remembers some of the batch's mistakes, to be drawn again.
  void finish_batch();

 private:
  // A sheet as a patch shows it.
  struct View {
    int sheet, pose;
    float origin[2], across[2], down[2];
    Edges in_patch(const Edges&) const;
    Edges in_sheet(const Edges&) const;
  };
  struct Drawn {
    View front, back;
    Area shown;  // of the front view; the back view fills the rest
    std::vector<Target> targets;
    float chance;  // its worst mistake is remembered if that is larger
    bool is_mistaken;
    Spot mistake;
  };

  Spot choose_spot(Random&) const;
  Spot anywhere(Random&) const;
  View view_of(const Spot&, Random&) const;
  void place(View&, const Spot&, Random&) const;
  Area part_to_show(const Drawn&, const Spot&, Random&) const;
  void paint(const View&, const std::vector<Area>&, Random&, uint8_t* patch) const;
  void aim(Drawn&, const View&, bool is_front) const;
  void aim_cells(Drawn&, const Labelled& seen, float visible) const;
  Edges box_of(int target) const;

  const std::vector<Sheet> sheets_;
  const std::vector<Spot> candidates_;
  const Recipe recipe_;
  const Poses poses_;
  const int side_, channels_, cell_;
  std::vector<Spot> objects_, mistakes_;
  size_t n_mistakes_ = 0;
  std::vector<Drawn> drawn_;
};

}  // namespace cascade
