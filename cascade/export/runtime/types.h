/* What a program sees of the runtime, and the shape of a model's tables. */
#ifndef CASCADE_TYPES_H
#define CASCADE_TYPES_H

#include <stddef.h>
#include <stdint.h>

/* The order of a pixel's bytes. The last three are those of cameras, with two bytes to a pixel. */
typedef enum {
  CASCADE_GREY,
  CASCADE_BGR,
  CASCADE_RGB,
  CASCADE_BGRA,
  CASCADE_RGBA,
  CASCADE_RGB565,            /* the low byte first, as a uint16_t lies on most processors */
  CASCADE_RGB565_HIGH_FIRST, /* as the ESP32's camera driver gives it */
  CASCADE_YUYV               /* the width must be even */
} cascade_format;

/* What cascade_detect() returns in place of a count. */
enum {
  CASCADE_BAD_ARGUMENT = -1,
  CASCADE_SMALL_WORKSPACE = -2, /* less than cascade_workspace_size() */
  CASCADE_TOO_MANY_HITS = -3,   /* give a larger workspace, or raise the least size */
  CASCADE_TOO_MANY_BOXES = -4,  /* the array is filled with the best ones */
  CASCADE_TOO_MANY_TRACKS = -5, /* from cascade_track_boxes(): give it a larger array */
  CASCADE_NEEDS_COLOUR = -6     /* the model was trained on colours, and the frame is grey */
};

enum { CASCADE_MOST_SIDE = 16384 }; /* of a frame */

typedef struct {
  int x, y, w, h;
  double score;
  int label; /* a place in the model's `class_names`, or -1 if it has none */
} cascade_box;

/* As the flags of `cascade detect`. A field that is 0 takes the model's value, or the default. */
typedef struct {
  double scale_factor;
  double threshold;          /* below 0 keeps every box */
  int min_width, min_height; /* of an object */
  int max_width, max_height;
  int keep_parts;
} cascade_options;

typedef struct {
  uint8_t subset[32]; /* a code goes left when its bit is set */
  float values[2];    /* added to the stage's sum: right, left */
  uint8_t x, y, w, h; /* the top left cell */
} cascade_lbp_node;

typedef struct {
  float threshold;
  float values[2];
  float weights[3];    /* the last is 0 for a feature of two rectangles */
  uint8_t rects[3][4]; /* left, top, right, bottom */
} cascade_haar_node;

typedef struct {
  int32_t end; /* the first node of the next stage */
  float threshold;
  float doubt; /* how far rounding can move its sum, if that is kept as a float */
} cascade_stage;

/* The bytes of the integral image that a model needs: LBP's sums mostly fit 16 bits. */
enum { CASCADE_LBP, CASCADE_WIDE_LBP, CASCADE_HAAR };

struct cascade_scan;
struct cascade_windows;
struct cascade_job;

/* The functions are named here so that a program holds the code of its own models alone. */
typedef struct {
  int32_t width, height, margin_x, margin_y;
  int32_t sizes[4];   /* the least and the largest object to look for; 0 for no limit */
  int32_t scene_side; /* the longer side of the frames that those are meant for */
  int32_t channel[5]; /* what is scanned: the weights of B, G and R, an offset, and a shift */
  int32_t reach;      /* the pixels by which windows may pass the frame's edge */
  int32_t kind, n_stages, n_classes, needs_colour;
  double threshold;
  double vote_floor, vote_cap, vote_base, vote_slope;
  const cascade_stage* stages;
  const void* nodes;
  /* For each node, the one that follows it to the right and to the left. NULL for stumps. */
  const uint16_t* jumps;
  const char* const* class_names;
  const void *proposer, *refiner;
  void (*add_nodes)(struct cascade_scan*, const struct cascade_windows*, int, int, float*);
  int (*open_row)(struct cascade_scan*);
  size_t (*memory)(struct cascade_job*); /* the bytes that `run` needs, or 0 to refuse */
  int (*run)(struct cascade_job*);
} cascade_classifier;

#if defined(__GNUC__)
#define CASCADE_MAYBE_UNUSED __attribute__((unused))
#define CASCADE_APART __attribute__((unused, noinline)) static /* saves flash */
#define CASCADE_RARE __attribute__((cold))                     /* small, not fast */
#define CASCADE_BUSY __attribute__((hot))
#define CASCADE_ALWAYS_INLINE __attribute__((always_inline)) static inline
#else
#define CASCADE_ALWAYS_INLINE static inline
#define CASCADE_BUSY
#define CASCADE_RARE
#define CASCADE_MAYBE_UNUSED
#define CASCADE_APART static
#endif

#if !defined(CASCADE_NO_VECTORS) && defined(__GNUC__) && \
    (defined(__SSE2__) || defined(__ARM_NEON) || defined(__wasm_simd128__))
#define CASCADE_VECTORS 1 /* of 128 bits */
#else
#define CASCADE_VECTORS 0
#endif

#endif
