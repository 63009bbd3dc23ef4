/* What the proposer and the refiner are made of: sampled pixels, and layers of 8-bit weights.
 *
 * The files in this folder are freestanding C99 that also compiles as C++. They allocate nothing
 * and compute in integers, so every machine finds the same boxes. No negative number is shifted.
 * They trust the limits that cascade/model/networks.py checks.
 */
#ifndef CASCADE_LAYERS_H
#define CASCADE_LAYERS_H

#include <stddef.h>
#include <stdint.h>

/* A GPU calls the steps for one pixel or one candidate, in loops of its own. */
#ifdef __CUDACC__
#define CASCADE_FUNCTION static inline __host__ __device__
#else
#define CASCADE_FUNCTION static inline
#endif

enum {
  CASCADE_OUTPUT_ONE = 1024, /* 1, as an output of a network */
  CASCADE_SCALE_BITS = 22,   /* the fraction of a layer's scales */
  CASCADE_MOST_ACTIVE = 127, /* seven bits, so that two products add up within sixteen */
  CASCADE_MOST_LAYERS = 16,
  CASCADE_MOST_TAPS = 4,
  CASCADE_OUTSIDE = 128 /* the grey beyond the picture's edge */
};

/* A convolution. All but a network's last are followed by a ReLU. */
typedef struct {
  int32_t kernel, stride, outputs;
  const int8_t* weights; /* [output][y][x][input] */
  const int32_t* biases;
  const int32_t* scales;
} cascade_layer;

/* A layer's input, as [y][x][channel]. Four bytes past its end may be read. */
typedef struct {
  uint8_t* values;
  int32_t width, channels;
} cascade_map;

typedef struct {
  const uint8_t* pixels;
  int32_t width, height;
  ptrdiff_t row_bytes;
  int32_t pixel_bytes;
  int32_t blue, green, red; /* their places within a pixel; all 0 for grey */
} cascade_picture;

/* A row of a network's input. Each pixel is the mean of taps x taps pixels of the picture. */
typedef struct {
  int32_t width, channels, taps;
  const int32_t* columns; /* where the taps fall: width x taps of them */
  const int32_t* rows;    /* taps of them */
} cascade_sampling;

CASCADE_FUNCTION int64_t cascade_clamp(int64_t value, int64_t least, int64_t most) {
  return value > most ? most : value < least ? least : value;
}

/* The taps for a pixel that spans `step` 65536ths of the picture's pixels. */
CASCADE_FUNCTION int32_t cascade_taps_for(int64_t step, int32_t most) {
  const int64_t taps = (step * 3 / 4 + 65535) >> 16;
  return (int32_t)cascade_clamp(taps < 2 ? 2 : taps, 1, most);
}

/* Where taps fall along one axis: a pixel's number, or -1 outside the picture. */
CASCADE_FUNCTION void cascade_place_taps(int64_t first, int64_t step, int32_t count, int32_t size,
                                         int32_t* places) {
  int32_t i;
  for (i = 0; i < count; ++i, first += step)
    places[i] = first < 0 || first >> 16 >= size ? -1 : (int32_t)(first >> 16);
}

/* cv2's grey. It leaves a grey pixel as it is. */
CASCADE_FUNCTION int32_t cascade_grey_of(int32_t blue, int32_t green, int32_t red) {
  return (3735 * blue + 19235 * green + 9798 * red + 16384) >> 15;
}

CASCADE_FUNCTION void cascade_sample_row(const cascade_picture* picture,
                                         const cascade_sampling* how, uint8_t* out) {
  const int32_t taps = how->taps;
  int32_t x, i, j, channel;
  for (x = 0; x < how->width * taps; x += taps) {
    int32_t sums[3] = {0, 0, 0};
    for (j = 0; j < taps; ++j)
      for (i = x; i < x + taps; ++i) {
        int32_t blue = CASCADE_OUTSIDE, green = CASCADE_OUTSIDE, red = CASCADE_OUTSIDE;
        if (how->rows[j] >= 0 && how->columns[i] >= 0) {
          const uint8_t* pixel = picture->pixels + how->rows[j] * picture->row_bytes +
                                 (ptrdiff_t)how->columns[i] * picture->pixel_bytes;
          blue = pixel[picture->blue];
          green = pixel[picture->green];
          red = pixel[picture->red];
        }
        sums[0] += how->channels == 1 ? cascade_grey_of(blue, green, red) : blue;
        sums[1] += green;
        sums[2] += red;
      }
    for (channel = 0; channel < how->channels; ++channel)
      *out++ = (uint8_t)(sums[channel] / (taps * taps));
  }
}

/* One output of a layer, times 2^CASCADE_SCALE_BITS, for the kernel that starts at `corner`. */
CASCADE_FUNCTION int64_t cascade_neuron(const cascade_layer* layer, int32_t output,
                                        const cascade_map* input, const uint8_t* corner) {
  const int32_t run = layer->kernel * input->channels;
  const int8_t* weights = layer->weights + output * layer->kernel * run;
  int32_t sum = layer->biases[output], y, i;
  for (y = 0; y < layer->kernel; ++y, weights += run, corner += input->width * input->channels)
    for (i = 0; i < run; ++i) sum += corner[i] * weights[i];
  return (int64_t)sum * layer->scales[output];
}

/* What the ReLU makes of such an output. */
CASCADE_FUNCTION uint8_t cascade_activation(int64_t value) {
  const int64_t most = (int64_t)CASCADE_MOST_ACTIVE << CASCADE_SCALE_BITS;
  return (uint8_t)(cascade_clamp(value, 0, most) >> CASCADE_SCALE_BITS);
}

/* A hidden layer's activations at `columns` x `rows` places, as [y][x][output]. */
CASCADE_FUNCTION void cascade_convolve(const cascade_layer* layer, const cascade_map* input,
                                       int32_t columns, int32_t rows, uint8_t* result) {
  int32_t x, y, output;
  for (y = 0; y < rows; ++y)
    for (x = 0; x < columns; ++x) {
      const uint8_t* corner =
          input->values + (y * input->width + x) * layer->stride * input->channels;
      for (output = 0; output < layer->outputs; ++output)
        *result++ = cascade_activation(cascade_neuron(layer, output, input, corner));
    }
}

/* An output of a network's last layer. */
CASCADE_FUNCTION int32_t cascade_output(const cascade_layer* last, int32_t output,
                                        const cascade_map* input, const uint8_t* corner) {
  const int64_t value = cascade_neuron(last, output, input, corner);
  return (int32_t)cascade_clamp(value / ((int64_t)1 << CASCADE_SCALE_BITS),
                                -32 * CASCADE_OUTPUT_ONE, 32 * CASCADE_OUTPUT_ONE);
}

/* These two loops take nearly all the time. A build may name faster ones that give the same bits.
 */
#ifndef CASCADE_SAMPLE_ROW
#define CASCADE_SAMPLE_ROW cascade_sample_row
#endif
#ifndef CASCADE_CONVOLVE
#define CASCADE_CONVOLVE cascade_convolve
#endif

#endif
