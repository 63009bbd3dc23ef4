// Reads many small files in one call, so that other threads can run Python meanwhile.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/vector.h>

#include <fstream>
#include <string>

#include "cpu/bindings.hpp"

namespace cascade {
namespace {

std::string content_of(const std::filesystem::path& path, size_t most_bytes) {
  std::error_code error;
  const auto size = std::filesystem::file_size(path, error);  // an error for a pipe, left unopened
  if (error || size > most_bytes) return {};
  std::string content(size_t(size), '\0');
  std::ifstream file(path, std::ios::binary);
  return file.read(content.data(), std::streamsize(size)) ? content : std::string();
}

nb::list read_files(const std::vector<std::filesystem::path>& paths, size_t most_bytes) {
  std::vector<std::string> contents;
  {
    nb::gil_scoped_release no_gil;
    for (const auto& path : paths) contents.push_back(content_of(path, most_bytes));
  }
  nb::list all;
  for (const std::string& content : contents) all.append(nb::bytes(content.data(), content.size()));
  return all;
}

}  // namespace

void bind_files(nb::module_& module) { module.def("read_files", read_files); }

}  // namespace cascade
