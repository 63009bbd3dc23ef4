/* From hits to boxes, as `cascade detect` does it: NMS with votes, the threshold, and the filter
 * for parts. The constants are those of cascade/detection/votes.py and parts.py. */
#ifndef CASCADE_MERGE_H
#define CASCADE_MERGE_H

#include "scan.h"

/* NMS takes the hits from the best down. If they do not all fit the workspace, the frame is scanned
 * again for the next best, but only so often. */
enum { CASCADE_MOST_SCANS = 16, CASCADE_VOTE_UNIT = 1024, CASCADE_MOST_WHOLES = 200 };

typedef struct {
  double score;
  uint16_t edges[4]; /* left, top, right, bottom */
} cascade_kept;

/* The boxes that NMS keeps take the places of the hits that it is done with. */
typedef union {
  cascade_level_hit hit;
  cascade_kept kept;
} cascade_slot;

typedef struct {
  cascade_slot* slots; /* a heap with the worst on top */
  int32_t count, room, n_offered;
  cascade_level_hit last; /* the worst that earlier scans took; its scale is 0 at first */
} cascade_heap;

/* Ties go by the order of the scan. */
CASCADE_APART int cascade_precedes(const cascade_level_hit* a, const cascade_level_hit* b) {
  if (a->total != b->total) return a->total > b->total;
  if (a->scale != b->scale) return a->scale < b->scale;
  return a->y != b->y ? a->y < b->y : a->x < b->x;
}

/* Puts a hit in the place of the heap's worst. */
CASCADE_APART void cascade_sink(cascade_slot* slots, int32_t count, const cascade_level_hit* hit) {
  int32_t at = 0, child;
  for (; (child = 2 * at + 1) < count; at = child) {
    if (child + 1 < count && cascade_precedes(&slots[child].hit, &slots[child + 1].hit)) ++child;
    if (!cascade_precedes(hit, &slots[child].hit)) break;
    slots[at] = slots[child];
  }
  slots[at].hit = *hit;
}

static inline void cascade_keep_best(void* context, const cascade_level_hit* hit) {
  cascade_heap* heap = (cascade_heap*)context;
  cascade_slot* slots = heap->slots;
  int32_t at;
  if (heap->last.scale > 0 && !cascade_precedes(&heap->last, hit)) return;
  ++heap->n_offered;
  if (heap->count < heap->room) {
    for (at = heap->count++; at && cascade_precedes(&slots[(at - 1) / 2].hit, hit);
         at = (at - 1) / 2)
      slots[at] = slots[(at - 1) / 2];
    slots[at].hit = *hit;
  } else if (cascade_precedes(hit, &slots[0].hit)) {
    cascade_sink(slots, heap->count, hit);
  }
}

static inline int32_t cascade_area(const cascade_kept* box) {
  return (int32_t)(box->edges[2] - box->edges[0]) * (box->edges[3] - box->edges[1]);
}

CASCADE_APART int32_t cascade_shared_area(const cascade_kept* one, const cascade_kept* other) {
  const uint16_t *a = one->edges, *b = other->edges;
  const int32_t w = (int32_t)(a[2] < b[2] ? a[2] : b[2]) - (a[0] > b[0] ? a[0] : b[0]);
  const int32_t h = (int32_t)(a[3] < b[3] ? a[3] : b[3]) - (a[1] > b[1] ? a[1] : b[1]);
  return w > 0 && h > 0 ? w * h : 0;
}

/* A hit's left, top, right and bottom in the frame. They may lie outside it. */
static inline void cascade_hit_edges(const cascade_scan* scan, const cascade_level_hit* hit,
                                     int32_t* edges) {
  edges[0] = cascade_scaled(hit->x, hit->scale) - scan->frame.border;
  edges[1] = cascade_scaled(hit->y, hit->scale) - scan->frame.border;
  edges[2] = edges[0] + cascade_scaled((int)scan->model->width, hit->scale);
  edges[3] = edges[1] + cascade_scaled((int)scan->model->height, hit->scale);
}

/* Gives a hit's vote to the first kept box that it overlaps by an IoU above 0.2, or else keeps it.
 * Returns the new number of kept boxes. */
static inline int32_t cascade_vote(const cascade_scan* scan, const cascade_level_hit* hit,
                                   cascade_slot* slots, int32_t n_kept) {
  const cascade_classifier* model = scan->model;
  const double lead = hit->total - model->vote_floor;
  const double evidence = model->vote_slope * (lead < 0                 ? 0
                                               : lead > model->vote_cap ? model->vote_cap
                                                                        : lead);
  const int32_t vote = (int32_t)((model->vote_base + evidence) * (int)CASCADE_VOTE_UNIT);
  cascade_kept box;
  int32_t edges[4], i;
  cascade_hit_edges(scan, hit, edges);
  for (i = 0; i < 4; ++i) box.edges[i] = (uint16_t)edges[i];
  box.score = vote / (double)CASCADE_VOTE_UNIT;
  for (i = 0; i < n_kept; ++i) {
    cascade_kept* kept = &slots[i].kept;
    if (6 * cascade_shared_area(kept, &box) > cascade_area(kept) + cascade_area(&box)) {
      kept->score += box.score;
      return n_kept;
    }
  }
  slots[n_kept].kept = box;
  return n_kept + 1;
}

/* Returns the number of boxes that NMS keeps, or an error. */
static inline int32_t cascade_suppress(cascade_job* job, cascade_scan* scan, cascade_slot* slots) {
  const size_t n_slots = job->memory_bytes / sizeof(cascade_slot), most = (size_t)1 << 24;
  cascade_heap heap;
  int32_t n_kept = 0, i;
  int scans_left = CASCADE_MOST_SCANS;
  heap.last.scale = 0;
  scan->report = cascade_keep_best;
  scan->context = &heap;
  do {
    heap.slots = slots + n_kept;
    heap.room = (int32_t)(n_slots < most ? n_slots : most) - n_kept;
    heap.count = heap.n_offered = 0;
    if (!heap.room) return CASCADE_TOO_MANY_HITS;
    cascade_scan_levels(scan);
    if (heap.n_offered > scans_left-- * heap.room) return CASCADE_TOO_MANY_HITS;
    if (heap.count) heap.last = heap.slots[0].hit;
    for (i = heap.count - 1; i > 0; --i) { /* sorts them, best first */
      const cascade_level_hit moved = heap.slots[i].hit;
      heap.slots[i] = heap.slots[0];
      cascade_sink(heap.slots, i, &moved);
    }
    for (i = 0; i < heap.count; ++i) n_kept = cascade_vote(scan, &heap.slots[i].hit, slots, n_kept);
  } while (heap.n_offered > heap.count);
  return n_kept;
}

/* Takes the margin off, and clips the box to the frame. Returns whether any of it is left. */
static inline int cascade_trim(const cascade_scan* scan, uint16_t* edges) {
  const cascade_classifier* model = scan->model;
  int axis;
  for (axis = 0; axis < 2; ++axis, ++edges) {
    const double share =
        (double)(axis ? model->margin_y : model->margin_x) / (axis ? model->height : model->width);
    const int32_t inset = cascade_round((edges[2] - edges[0]) * share);
    const int32_t side = axis ? scan->frame.height : scan->frame.width;
    edges[0] = (uint16_t)(edges[0] + inset);
    edges[2] = (uint16_t)(edges[2] - inset < side ? edges[2] - inset : side);
    if (edges[2] <= edges[0]) return 0;
  }
  return 1;
}

/* Whether a box lies within a much larger one before it, and is weak beside that. */
static inline int cascade_is_part(const cascade_slot* slots, int32_t index) {
  const cascade_kept* box = &slots[index].kept;
  int32_t i;
  for (i = 0; i < index && i < CASCADE_MOST_WHOLES; ++i) {
    const cascade_kept* whole = &slots[i].kept;
    if (box->score <= 0.25 * whole->score && 3 * cascade_area(box) <= cascade_area(whole) &&
        cascade_shared_area(box, whole) >= 0.7 * cascade_area(box))
      return 1;
  }
  return 0;
}

/* A face gives about 50 hits, so a 320x240 frame is scanned once for up to ten of them. */
static inline size_t cascade_merge_memory(cascade_job* job) {
  const size_t n_slots = 256 + (size_t)job->frame.width * (size_t)job->frame.height / 256;
  cascade_scan scan;
  const size_t to_scan = cascade_open_scan(&scan, job);
  return to_scan ? to_scan + n_slots * sizeof(cascade_slot) : 0;
}

CASCADE_RARE static inline int cascade_run_merged(cascade_job* job) {
  cascade_scan scan;
  cascade_slot* slots;
  int32_t n_kept, n_strong = 0, edges[4], i, at;
  int count = 0;
  cascade_open_scan(&scan, job);
  slots = (cascade_slot*)(void*)job->memory;
  n_kept = cascade_suppress(job, &scan, slots);
  if (n_kept < 0) return (int)n_kept;
  for (i = 0; i < n_kept; ++i) {
    cascade_kept box = slots[i].kept;
    if (box.score < job->threshold || !cascade_trim(&scan, box.edges)) continue;
    for (at = n_strong++; at && slots[at - 1].kept.score < box.score; --at)
      slots[at] = slots[at - 1];
    slots[at].kept = box;
  }
  for (i = 0; i < n_strong; ++i) {
    if (!job->keep_parts && cascade_is_part(slots, i)) continue;
    for (at = 0; at < 4; ++at) edges[at] = slots[i].kept.edges[at];
    count = cascade_emit(job, count, edges, slots[i].kept.score, -1);
  }
  return count;
}

#endif
