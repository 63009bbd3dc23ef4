/* cascade_convolve() for speed, with the same bits. The inputs of four places are copied side by
 * side as 16-bit numbers, so that each weight that is loaded serves all four.
 *
 * The products have three versions: for 128-bit vectors, for the DSP instructions of a Cortex-M,
 * and in plain C. They read up to 15 bytes past a layer's weights, which tables.py pads. */
#ifndef CASCADE_CONVOLVE_H
#define CASCADE_CONVOLVE_H

#include "types.h"
#define CASCADE_CONVOLVE cascade_convolve_fast
#define CASCADE_SAMPLE_ROW cascade_sample_fast
#include "../../ext/core/networks/layers.h"

/* A register of CASCADE_WORDS words splits cheaply into its even and its odd bytes, so the inputs
 * are laid out in that order. The inputs are taken CASCADE_CHUNK at a time, to bound the stack. */
#if CASCADE_VECTORS && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define CASCADE_WORDS 4
#define CASCADE_CHUNK 576
#elif !defined(CASCADE_NO_VECTORS) && defined(__GNUC__) && defined(__thumb2__) && \
    defined(__ARM_FEATURE_SIMD32) && !defined(__ARM_BIG_ENDIAN)
#define CASCADE_WORDS 1
#define CASCADE_CHUNK 144
#else
#define CASCADE_WORDS 0
#define CASCADE_CHUNK 144
#endif

enum { CASCADE_PLACES = 4, CASCADE_OUTPUTS_AT_ONCE = 32 };

typedef struct {
  union {
    int16_t values[CASCADE_CHUNK];
    uint32_t words[CASCADE_CHUNK / 2];
    uint64_t alignment;
  } inputs[CASCADE_PLACES];
  int32_t sums[CASCADE_OUTPUTS_AT_ONCE][CASCADE_PLACES];
} cascade_tile;

/* Each version of cascade_multiply() adds to the sums of two outputs, at the first 2 or 4 places,
 * the products of `count` inputs. That is a multiple of 16. */

#if CASCADE_WORDS
typedef uint32_t cascade_word __attribute__((aligned(1), may_alias));
#endif

#if CASCADE_WORDS == 4

typedef int16_t cascade_shorts __attribute__((vector_size(16)));
typedef int32_t cascade_ints __attribute__((vector_size(16)));
typedef uint32_t cascade_words __attribute__((vector_size(16), aligned(1), may_alias));

/* In each lane, the dot product of four inputs with four weights. */
CASCADE_ALWAYS_INLINE cascade_ints cascade_dot(const int16_t* inputs, cascade_shorts even_weights,
                                               cascade_shorts odd_weights) {
  const cascade_shorts even = (cascade_shorts) * (const cascade_words*)inputs;
  const cascade_shorts odd = (cascade_shorts) * (const cascade_words*)(inputs + 8);
#if defined(__wasm_simd128__)
  return __builtin_wasm_dot_s_i32x4_i16x8(even, even_weights) +
         __builtin_wasm_dot_s_i32x4_i16x8(odd, odd_weights);
#elif defined(__SSE2__)
  return __builtin_ia32_pmaddwd128(even, even_weights) +
         __builtin_ia32_pmaddwd128(odd, odd_weights);
#else
  const cascade_words pairs = (cascade_words)(even * even_weights + odd * odd_weights);
  return ((cascade_ints)(pairs << 16) >> 16) + ((cascade_ints)pairs >> 16);
#endif
}

CASCADE_ALWAYS_INLINE cascade_shorts cascade_even_bytes(const int8_t* bytes) {
  typedef uint16_t unsigned_shorts __attribute__((vector_size(16)));
  return (cascade_shorts)((unsigned_shorts) * (const cascade_words*)bytes << 8) >> 8;
}

CASCADE_ALWAYS_INLINE cascade_shorts cascade_odd_bytes(const int8_t* bytes) {
  return (cascade_shorts) * (const cascade_words*)bytes >> 8;
}

/* Adds the total of each vector's lanes to one of four sums. */
CASCADE_ALWAYS_INLINE void cascade_add_lanes(cascade_ints a, cascade_ints b, cascade_ints c,
                                             cascade_ints d, int32_t* sums) {
  const cascade_ints ab0 = {a[0], b[0], a[1], b[1]}, ab1 = {a[2], b[2], a[3], b[3]};
  const cascade_ints cd0 = {c[0], d[0], c[1], d[1]}, cd1 = {c[2], d[2], c[3], d[3]};
  const cascade_ints ab = ab0 + ab1, cd = cd0 + cd1;
  const cascade_ints low = {ab[0], ab[1], cd[0], cd[1]}, high = {ab[2], ab[3], cd[2], cd[3]};
  *(cascade_words*)sums += (cascade_words)(low + high);
}

#define CASCADE_ADD_PLACE(n)                                      \
  a##n += cascade_dot(tile->inputs[n].values + i, a_even, a_odd); \
  b##n += cascade_dot(tile->inputs[n].values + i, b_even, b_odd)

CASCADE_ALWAYS_INLINE void cascade_multiply(const cascade_tile* tile, int places, int32_t count,
                                            const int8_t* a, const int8_t* b, int32_t* a_sums,
                                            int32_t* b_sums) {
  cascade_ints a0 = {0, 0, 0, 0}, a1 = a0, a2 = a0, a3 = a0, b0 = a0, b1 = a0, b2 = a0, b3 = a0;
  int32_t i;
  for (i = 0; i < count; i += 16) {
    const cascade_shorts a_even = cascade_even_bytes(a + i), a_odd = cascade_odd_bytes(a + i);
    const cascade_shorts b_even = cascade_even_bytes(b + i), b_odd = cascade_odd_bytes(b + i);
    CASCADE_ADD_PLACE(0);
    CASCADE_ADD_PLACE(1);
    if (places == 2) continue;
    CASCADE_ADD_PLACE(2);
    CASCADE_ADD_PLACE(3);
  }
  cascade_add_lanes(a0, a1, a2, a3, a_sums);
  cascade_add_lanes(b0, b1, b2, b3, b_sums);
}

#elif CASCADE_WORDS == 1

/* `volatile` keeps these in their order. GCC would load far ahead, and run out of registers. */
CASCADE_ALWAYS_INLINE int32_t cascade_dot(int32_t sum, const int16_t* inputs, uint32_t even_weights,
                                          uint32_t odd_weights) {
  typedef uint64_t two_words __attribute__((may_alias));
  const uint64_t both = *(const volatile two_words*)(const void*)inputs;
  __asm__ volatile("smlad %0, %1, %2, %0\n\tsmlad %0, %3, %4, %0"
                   : "+&r"(sum)
                   : "r"((uint32_t)both), "r"(even_weights), "r"((uint32_t)(both >> 32)),
                     "r"(odd_weights));
  return sum;
}

#define CASCADE_ADD_FOUR(i)                                                            \
  odd = *(const volatile cascade_word*)(weights + i);                                  \
  __asm__ volatile("sxtb16 %0, %1\n\tsxtb16 %1, %1, ror #8" : "=&r"(even), "+r"(odd)); \
  s0 = cascade_dot(s0, inputs + i, even, odd);                                         \
  s1 = cascade_dot(s1, inputs + i + CASCADE_CHUNK, even, odd);                         \
  if (places > 2) s2 = cascade_dot(s2, inputs + i + 2 * CASCADE_CHUNK, even, odd);     \
  if (places > 2) s3 = cascade_dot(s3, inputs + i + 3 * CASCADE_CHUNK, even, odd)

/* There are too few registers for two outputs at once. */
CASCADE_ALWAYS_INLINE void cascade_multiply_one(const cascade_tile* tile, int places, int32_t count,
                                                const int8_t* weights, int32_t* sums) {
  const int16_t *inputs = (const int16_t*)(const void*)tile, *const end = inputs + count;
  int32_t s0 = sums[0], s1 = sums[1], s2 = sums[2], s3 = sums[3];
  do {
    uint32_t even, odd;
    CASCADE_ADD_FOUR(0);
    CASCADE_ADD_FOUR(4);
    CASCADE_ADD_FOUR(8);
    CASCADE_ADD_FOUR(12);
    weights += 16;
  } while ((inputs += 16) != end);
  sums[0] = s0, sums[1] = s1, sums[2] = s2, sums[3] = s3;
}

CASCADE_ALWAYS_INLINE void cascade_multiply(const cascade_tile* tile, int places, int32_t count,
                                            const int8_t* a, const int8_t* b, int32_t* a_sums,
                                            int32_t* b_sums) {
  cascade_multiply_one(tile, places, count, a, a_sums);
  cascade_multiply_one(tile, places, count, b, b_sums);
}

#else

#define CASCADE_ADD_PLACE(n, i) \
  input = tile->inputs[n].values[at + i], a##n += input * a[i], b##n += input * b[i]
#define CASCADE_ADD_INPUT(i)                        \
  CASCADE_ADD_PLACE(0, i), CASCADE_ADD_PLACE(1, i); \
  if (places > 2) CASCADE_ADD_PLACE(2, i), CASCADE_ADD_PLACE(3, i)

CASCADE_ALWAYS_INLINE void cascade_multiply(const cascade_tile* tile, int places, int32_t count,
                                            const int8_t* a, const int8_t* b, int32_t* a_sums,
                                            int32_t* b_sums) {
  int32_t a0 = 0, a1 = 0, a2 = 0, a3 = 0, b0 = 0, b1 = 0, b2 = 0, b3 = 0, input, at;
  for (at = 0; at < count; at += 2, a += 2, b += 2) {
    CASCADE_ADD_INPUT(0);
    CASCADE_ADD_INPUT(1);
  }
  a_sums[0] += a0, a_sums[1] += a1, a_sums[2] += a2, a_sums[3] += a3;
  b_sums[0] += b0, b_sums[1] += b1, b_sums[2] += b2, b_sums[3] += b3;
}

#endif

/* Adds a chunk's products to the sums. An output's weights are `n_inputs` after the one before. */
CASCADE_APART void cascade_multiply_all(cascade_tile* tile, int32_t places, int32_t count,
                                        const int8_t* weights, int32_t n_inputs, int32_t outputs) {
  int32_t (*sums)[CASCADE_PLACES] = tile->sums;
  for (; outputs; outputs -= 2, sums += 2, weights += 2 * n_inputs) {
    if (places > 2)
      cascade_multiply(tile, 4, count, weights, weights + n_inputs, sums[0], sums[1]);
    else
      cascade_multiply(tile, 2, count, weights, weights + n_inputs, sums[0], sums[1]);
  }
}

/* Where a chunk's input lies among a place's values. */
CASCADE_ALWAYS_INLINE uint32_t cascade_slot_of(uint32_t i) {
  const uint32_t group = CASCADE_WORDS ? 4 * CASCADE_WORDS : 2;
  return i - i % group + i % 2 * (group / 2) + i % group / 2;
}

/* Makes `bytes` the inputs from `at` up to `end` of one place. */
CASCADE_ALWAYS_INLINE void cascade_widen(const uint8_t* bytes, uint32_t at, uint32_t end,
                                         cascade_tile* tile, int32_t place) {
#if CASCADE_WORDS
  uint32_t* const words = tile->inputs[place].words;
#if CASCADE_WORDS == 4
  for (; (at | end) % 16 == 0 && at < end; at += 16, bytes += 16) {
    *(cascade_words*)(words + at / 2) = *(const cascade_words*)bytes & 0xff00ff;
    *(cascade_words*)(words + at / 2 + 4) = *(const cascade_words*)bytes >> 8 & 0xff00ff;
  }
#endif
  if ((at | end) % 4 == 0) {
    for (at /= 4, end /= 4; at < end; ++at, bytes += 4) {
      const uint32_t word = *(const cascade_word*)bytes;
      uint32_t* const even = words + 2 * at - at % CASCADE_WORDS;
      even[0] = word & 0xff00ff;
      even[CASCADE_WORDS] = word >> 8 & 0xff00ff;
    }
  }
#endif
  for (; at < end; ++at) tile->inputs[place].values[cascade_slot_of(at)] = *bytes++;
}

/* Copies `count` inputs of each place, from the `first` on, and pads them to a multiple of 16.
 * A row of the kernel holds `run` of them. */
CASCADE_APART void cascade_gather(cascade_tile* tile, const uint8_t* const* corners, int32_t run,
                                  int32_t row_bytes, int32_t first, int32_t count) {
  int32_t row = first / run * row_bytes, column = first % run, at, end, place;
  for (at = 0; at < count; at = end, row += row_bytes, column = 0) {
    end = at + run - column < count ? at + run - column : count;
    for (place = 0; place < CASCADE_PLACES; ++place)
      cascade_widen(corners[place] + row + column, (uint32_t)at, (uint32_t)end, tile, place);
  }
  for (; at % 16; ++at)
    for (place = 0; place < CASCADE_PLACES; ++place)
      tile->inputs[place].values[cascade_slot_of((uint32_t)at)] = 0;
}

CASCADE_ALWAYS_INLINE uint8_t cascade_activation_of(int32_t sum, int32_t scale) {
  /* The limits on sums and scales keep this within 32 bits. */
  const int32_t value = (int32_t)((uint64_t)((int64_t)sum * scale) >> CASCADE_SCALE_BITS);
  const int32_t positive = value < 0 ? 0 : value;
  return (uint8_t)(positive > CASCADE_MOST_ACTIVE ? (int32_t)CASCADE_MOST_ACTIVE : positive);
}

/* Writes the activations of the first places. Each is `step` bytes after the one before. */
CASCADE_APART void cascade_activate(const cascade_tile* tile, int32_t places, const int32_t* scales,
                                    int32_t outputs, int32_t step, uint8_t* result) {
  int32_t place, i;
  for (place = 0; place < places; ++place, result += step)
    for (i = 0; i < outputs; i += 2) {
      result[i] = cascade_activation_of(tile->sums[i][place], scales[i]);
      result[i + 1] = cascade_activation_of(tile->sums[i + 1][place], scales[i + 1]);
    }
}

CASCADE_APART void cascade_convolve_fast(const cascade_layer* layer, const cascade_map* input,
                                         int32_t columns, int32_t rows, uint8_t* result) {
  const int32_t run = layer->kernel * input->channels, n_inputs = layer->kernel * run;
  const int32_t row_bytes = input->width * input->channels;
  cascade_tile tile;
  int32_t left, output, first, i;
  if (layer->outputs % 2) { /* training makes no such layer */
    cascade_convolve(layer, input, columns, rows, result);
    return;
  }
  for (left = columns * rows; left > 0; left -= CASCADE_PLACES) {
    const int32_t places = left < CASCADE_PLACES ? left : (int32_t)CASCADE_PLACES;
    const uint8_t* corners[CASCADE_PLACES];
    for (i = 0; i < CASCADE_PLACES; ++i) { /* the last place fills the tile up */
      const int32_t place = columns * rows - left + (i < places ? i : places - 1);
      corners[i] = input->values + layer->stride * (place / columns * row_bytes +
                                                    place % columns * input->channels);
    }
    for (output = 0; output < layer->outputs; output += CASCADE_OUTPUTS_AT_ONCE) {
      const int32_t rest = layer->outputs - output;
      const int32_t outputs =
          rest < CASCADE_OUTPUTS_AT_ONCE ? rest : (int32_t)CASCADE_OUTPUTS_AT_ONCE;
      const int32_t* biases = layer->biases + output;
      for (i = 0; i < outputs; ++i)
        tile.sums[i][0] = tile.sums[i][1] = tile.sums[i][2] = tile.sums[i][3] = biases[i];
      for (first = 0; first < n_inputs; first += CASCADE_CHUNK) {
        const int32_t count = n_inputs - first < CASCADE_CHUNK ? n_inputs - first : CASCADE_CHUNK;
        if (!output || n_inputs > CASCADE_CHUNK) /* otherwise the tile still holds them */
          cascade_gather(&tile, corners, run, row_bytes, first, count);
        cascade_multiply_all(&tile, places, (count + 15) / 16 * 16,
                             layer->weights + output * n_inputs + first, n_inputs, outputs);
      }
      cascade_activate(&tile, places, layer->scales + output, outputs, layer->outputs,
                       result + output);
    }
    result += places * layer->outputs;
  }
}

#endif
