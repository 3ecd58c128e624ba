// Views of any library's arrays, through DLPack.
#pragma once

#include <dlpack/dlpack.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstddef>
#include <vector>

namespace samebits::python {

namespace nb = nanobind;

/// Keeps what it has viewed alive.
class Arrays {
 public:
  /// With strides, with no byte offset, and with booleans as bytes.
  DLTensor view(const char* name, nb::handle array, bool is_written);

 private:
  DLTensor through_capsule(const char* name, nb::handle array, bool is_written);

  std::vector<nb::ndarray<nb::ro>> held_;
};

/// That of the array's own library.
void* current_stream(nb::handle array, DLDevice device);

/// Uninitialised, from the array's own library and on its device.
nb::object bytes_beside(nb::handle array, size_t count);

}  // namespace samebits::python
