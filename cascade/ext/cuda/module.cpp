// The `cascade._cuda` module. Its signatures are documented in _cuda.pyi.
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "common/add_tree.hpp"
#include "common/layers.hpp"
#include "cuda/boost.hpp"
#include "cuda/frames.hpp"
#include "cuda/networks.hpp"
#include "cuda/nms.hpp"
#include "cuda/scan.hpp"

namespace cascade::gpu {
namespace {

#ifdef CASCADE_HOST_LAUNCHER
using OnDevice = nb::device::cpu;
#else
using OnDevice = nb::device::cuda;
#endif

using Indices = Array<const int64_t>;
using Size = std::pair<int, int>;
const auto kNoGil = nb::call_guard<nb::gil_scoped_release>();

template <class Work>
auto without_gil(Work work) {
  nb::gil_scoped_release released;
  return work();
}

// What the function `explain(cause, is_full)` returns is raised for a failure.
void raise_failures_as(nb::callable explain) {
  const auto translate = [](const std::exception_ptr& thrown, void* function) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Failure& failure) {
      const bool is_full = dynamic_cast<const OutOfMemory*>(&failure);
      const nb::object error =
          nb::handle(static_cast<PyObject*>(function))(failure.what(), is_full);
      PyErr_SetObject(error.type().ptr(), error.ptr());
    }
  };
  nb::register_exception_translator(translate, explain.release().ptr());
}

std::vector<Tile> tiles_of(const Records<Tile>& array) {
  return {records<Tile>(array), records<Tile>(array) + array.shape(0)};
}

Selection selection_of(const std::pair<const Pixels*, Indices>& pair) {
  require(pair.first != nullptr, "a selection needs patches");
  return {pair.first, pair.second.data(), pair.second.size()};
}

Pixels upload(const Stream& stream,
              nb::ndarray<const uint8_t, nb::c_contig, nb::device::cpu> array) {
  const std::vector<size_t> shape(array.shape_ptr(), array.shape_ptr() + array.ndim());
  return {without_gil([&] { return stream.upload(array.data(), array.size()); }), shape};
}

template <class Where>
using AnyImage = nb::ndarray<const uint8_t, Where>;

template <class Where>
StridedImage strided(const AnyImage<Where>& array) {
  const bool flat = array.ndim() == 2;
  require((flat || array.ndim() == 3) && array.size(), "an image must have two or three axes");
  const int64_t channels = flat ? 1 : int64_t(array.shape(2));
  require(channels == 1 || channels == 3 || channels == 4, "an image must have 1, 3 or 4 channels");
  return {array.data(),    int64_t(array.shape(1)), int64_t(array.shape(0)),   channels,
          array.stride(1), array.stride(0),         flat ? 0 : array.stride(2)};
}

// All the bytes from an image's lowest address to its highest.
template <class Where>
Span<const uint8_t> extent_of(const AnyImage<Where>& array) {
  Span<const uint8_t> extent{array.data(), 1};
  for (size_t axis = 0; axis < array.ndim(); ++axis) {
    const int64_t reach = int64_t(array.shape(axis) - 1) * array.stride(axis);
    extent.data += lesser<int64_t>(reach, 0), extent.size += std::abs(reach);
  }
  return extent;
}

Pixels borrow(const Stream& stream, AnyImage<OnDevice> array) {
  return frame_of(stream, strided(array), std::make_shared<AnyImage<OnDevice>>(array));
}

Pixels upload_frame(const Stream& stream, AnyImage<nb::device::cpu> array) {
  StridedImage image = strided(array);
  const auto extent = extent_of(array);
  const auto sent = without_gil([&] { return stream.upload(extent.data, extent.size); });
  image.pixels = sent.data + (image.pixels - extent.data);
  return frame_of(stream, image, sent.owner);
}

// It runs no kernel, since it serves where the kernels are not trusted.
auto copy_to_host(const Stream& stream, AnyImage<OnDevice> array) {
  const StridedImage image = strided(array);
  const auto extent = extent_of(array);
  std::vector<uint8_t> pixels(array.size());
  without_gil([&] {
    const Download copy = stream.download(extent.data, extent.size);
    const uint8_t* first = copy.wait<uint8_t>() + (image.pixels - extent.data);
    uint8_t* out = pixels.data();
    for (int64_t y = 0; y < image.height; ++y)
      for (int64_t x = 0; x < image.width; ++x)
        for (int64_t channel = 0; channel < image.channels; ++channel)
          *out++ = first[y * image.down + x * image.across + channel * image.channel_step];
  });
  return to_numpy(std::move(pixels), {array.shape(0), array.shape(1), size_t(image.channels)});
}

void bind_frames(nb::class_<Stream>& stream) {
  stream.def("borrow", borrow, nb::arg().noconvert())
      .def("upload_frame", upload_frame, nb::arg().noconvert())
      .def("copy_to_host", copy_to_host, nb::arg().noconvert())
      .def("enlarged", [](const Stream& self, const Pixels& frame,
                          Size size) { return enlarged(self, frame, size.first, size.second); })
      .def(
          "one_channel",
          [](const Stream& self, const Pixels& frame, std::optional<std::array<int32_t, 4>> mix,
             int border) {
            std::optional<Channel> channel;
            if (mix) channel = Channel{(*mix)[0], (*mix)[1], (*mix)[2], (*mix)[3]};
            return one_channel(self, frame, channel, border);
          },
          nb::arg(), nb::arg().none(), nb::arg());
}

void bind_pixels(nb::module_& module, nb::class_<Stream>& stream) {
  nb::class_<Pixels>(module, "Pixels")
      .def_prop_ro("shape", [](const Pixels& self) { return nb::tuple(nb::cast(self.shape)); })
      .def("__len__", [](const Pixels& self) { return self.shape.at(0); });
  stream.def("upload", upload)
      .def("download",
           [](const Stream& self, const Pixels& pixels) {
             return to_numpy(without_gil([&] { return self.fetch(pixels.bytes.span()); }),
                             {pixels.bytes.size});
           })
      .def("oriented", oriented)
      .def("cut",
           [](const Stream& self, const std::vector<Pixels>& images, Records<Tile> tiles,
              Size size) { return cut(self, images, tiles_of(tiles), size.first, size.second); })
      .def("warp",
           [](const Stream& self, const Pixels& crops, Array<const int64_t, 2> array, Size size) {
             require(array.shape(1) * sizeof(int64_t) == sizeof(Warp),
                     "there must be a row per warp");
             const auto* warps = reinterpret_cast<const Warp*>(array.data());
             return warp(self, crops, {warps, warps + array.shape(0)}, size.first, size.second);
           })
      .def("mix",
           [](const Stream& self, const Pixels& patches, std::pair<const Pixels*, Indices> others,
              Array<const uint8_t> shares) {
             require(shares.size() == others.second.size(), "each patch needs a share");
             mix(self, patches, selection_of(others), shares.data());
           })
      .def("gather",
           [](const Stream& self, const std::vector<std::pair<const Pixels*, Indices>>& pairs) {
             std::vector<Selection> selections;
             for (const auto& pair : pairs) selections.push_back(selection_of(pair));
             return gather(self, selections);
           })
      .def("digests", [](const Stream& self, const Pixels& patches) {
        return to_numpy(without_gil([&] { return digests(self, patches); }), {patches.shape.at(0)});
      });
}

nb::object wait_for_hits(const Scanning& scanning) {
  const auto hits = without_gil([&] { return scanning.wait(); });
  if (!hits) return nb::none();
  std::vector<int32_t> tiles, positions;
  std::vector<double> scores;
  for (const Hit& hit : *hits) {
    tiles.push_back(hit.tile), scores.push_back(hit.score);
    positions.insert(positions.end(), {hit.x, hit.y});
  }
  const size_t count = hits->size();
  return nb::make_tuple(to_numpy(std::move(tiles), {count}),
                        to_numpy(std::move(positions), {count, 2}),
                        to_numpy(std::move(scores), {count}));
}

nb::tuple classify(const Scanner& scanner, const Pixels& patches) {
  const Model& model = scanner.model();
  const Samples samples(scanner.stream(), patches, model.haar, model.tilted);
  std::vector<int32_t> passed;
  std::vector<double> sums;
  for (const Verdict& verdict : without_gil([&] { return samples.classify(model); }))
    passed.push_back(verdict.stages_passed), sums.push_back(verdict.sum);
  const size_t count = sums.size();
  return nb::make_tuple(to_numpy(std::move(passed), {count}), to_numpy(std::move(sums), {count}));
}

void bind_scan(nb::module_& module) {
  nb::class_<Scanning>(module, "Scanning").def("wait", wait_for_hits);
  nb::class_<Scanner>(module, "Scanner")
      .def("__init__",
           [](Scanner* self, const Stream& stream, int width, int height, bool haar, bool tilted,
              Records<Stage> stages, Records<Tree> trees, Records<Node> nodes,
              Array<const float> leaves, size_t batch_points) {
             const Model model{width,
                               height,
                               int32_t(stages.shape(0)),
                               haar,
                               tilted,
                               records<Stage>(stages),
                               records<Tree>(trees),
                               records<Node>(nodes),
                               leaves.data()};
             new (self) Scanner(stream, model, trees.shape(0), nodes.shape(0), leaves.size(),
                                batch_points);
           })
      .def("start",
           [](Scanner& self, std::vector<Pixels> images, Records<Tile> tiles, bool skip,
              size_t max_hits) {
             return self.start(std::move(images), tiles_of(tiles), skip, max_hits);
           })
      .def("classify", classify);
}

void bind_boost(nb::module_& module) {
  nb::class_<Block>(module, "Block");
  nb::class_<Booster>(module, "Booster")
      .def("__init__",
           [](Booster* self, const Stream& stream, const Pixels& patches, CountsTuple counts,
              Array<const double> scores, bool haar, bool tilted, RulesTuple rules) {
             new (self)
                 Booster(stream, patches, counts_of(counts, patches.shape.at(0), scores.size()),
                         scores.data(), haar, tilted, rules_of(rules));
           })
      .def("fill",
           [](const Booster& self, Array<const int16_t, 2> features) {
             require(features.shape(1) == kFeatureRowLength, "there must be a row per feature");
             return self.fill(features.data(), features.shape(0));
           })
      .def("add_tree", add_tree<Booster>)
      .def("scores", [](const Booster& self) {
        return to_numpy(self.scores(), {size_t(self.counts().all())});
      });
}

void bind_networks(nb::module_& module) {
  using namespace nb::literals;
  using Parts = const std::vector<LayerParts>&;
  nb::class_<Candidates>(module, "Candidates")
      .def("__init__", [](Candidates* self, const Stream& stream,
                          const std::vector<Records<cascade_candidate>>& arrays) {
        std::vector<std::vector<cascade_candidate>> by_frame;
        for (const auto& array : arrays) by_frame.push_back(candidates_in(array));
        new (self) Candidates(stream, by_frame);
      });
  nb::class_<Proposer>(module, "Proposer")
      .def("__init__",
           [](Proposer* self, const Stream& stream, Parts layers, int channels, int least_odds) {
             new (self) Proposer(stream, layers_of(layers), channels, least_odds);
           })
      .def("propose", &Proposer::propose, kNoGil);
  nb::class_<Refiner>(module, "Refiner")
      .def(
          "__init__",
          [](Refiner* self, const Stream& stream, Parts layers, int side, int channels, int context,
             int taps, int looks, int overlap, int support, int n_classes) {
            new (self) Refiner(
                stream, layers_of(layers),
                {side, channels, context, taps, looks, overlap, support, n_classes, 0, nullptr});
          },
          "stream"_a, "layers"_a, "side"_a, "channels"_a, "context"_a, "taps"_a, "looks"_a,
          "overlap"_a, "support"_a, "n_classes"_a)
      .def("refine",
           [](const Refiner& self, const std::vector<Pixels>& frames, const Candidates& given) {
             nb::list arrays;
             for (const auto& boxes : without_gil([&] { return self.refine(frames, given); }))
               arrays.append(as_array(boxes));
             return arrays;
           });
}

template <class T, class Where>
using Dets = nb::ndarray<const T, nb::shape<-1, 5>, nb::c_contig, Where>;
template <class T, class Where>
using Numbers = nb::ndarray<T, nb::ndim<1>, nb::c_contig, Where>;

// A DLPack capsule can be taken only once, so this looks at the type itself.
size_t nms_in_place(const Stream& stream,
                    nb::ndarray<nb::ro, nb::shape<-1, 5>, nb::c_contig, OnDevice> dets,
                    std::optional<Numbers<const int64_t, OnDevice>> classes, double iou_thr,
                    int offset, Numbers<int64_t, OnDevice> kept) {
  const size_t count = dets.shape(0);
  require(kept.size() == count && (!classes || classes->size() == count),
          "there must be a class and a place per box");
  const bool single = dets.dtype() == nb::dtype<float>();
  require(single || dets.dtype() == nb::dtype<double>(), "dets must be float32 or float64");
  const auto run = [&](const auto* rows) {
    return nms(stream, rows, classes ? classes->data() : nullptr, count, iou_thr, offset,
               kept.data());
  };
  nb::gil_scoped_release released;
  return single ? run(static_cast<const float*>(dets.data()))
                : run(static_cast<const double*>(dets.data()));
}

template <class T>
auto array_nms(const Stream& stream, Dets<T, nb::device::cpu> dets, std::optional<Indices> classes,
               double iou_thr, int offset) {
  const size_t count = dets.shape(0);
  require(!classes || classes->size() == count, "there must be a class per box");
  std::vector<int64_t> found = without_gil([&] {
    const auto rows = stream.upload(dets.data(), dets.size());
    const auto groups = classes ? stream.upload(classes->data(), count) : Buffer<int64_t>{};
    const auto kept = stream.allocate<int64_t>(count);
    const size_t n_kept = nms(stream, rows.data, groups.data, count, iou_thr, offset, kept.data);
    return stream.fetch(Span<int64_t>{kept.data, n_kept});
  });
  const size_t n_kept = found.size();
  return to_numpy(std::move(found), {n_kept});
}

}  // namespace
}  // namespace cascade::gpu

NB_MODULE(_cuda, module) {
  using namespace cascade::gpu;
  namespace nb = nanobind;
  nb::set_leak_warnings(false);  // a GPU stays open as long as the process
  module.attr("BUILT_WITH") = CASCADE_BUILT_WITH;
#ifdef CASCADE_WERROR
  module.attr("WARNINGS_WERE_ERRORS") = true;
#endif
  module.def("raise_failures_as", raise_failures_as);
  module.def("devices", devices, kNoGil);

  nb::class_<Stream> stream(module, "Stream");
  const auto exact = nb::arg().noconvert();
  const auto optional = nb::arg().none();
  stream.def(nb::init<int, std::optional<uintptr_t>>(), nb::arg(), optional, kNoGil)
      .def_prop_ro("handle", &Stream::handle)
      .def("free_memory", &Stream::free_memory)
      .def("nms", array_nms<float>, exact, optional, nb::arg(), nb::arg())
      .def("nms", array_nms<double>, exact, optional, nb::arg(), nb::arg())
      .def("nms_in_place", nms_in_place, exact, optional, nb::arg(), nb::arg(), exact);
  bind_pixels(module, stream);
  bind_frames(stream);
  bind_scan(module);
  bind_boost(module);
  bind_networks(module);
}
