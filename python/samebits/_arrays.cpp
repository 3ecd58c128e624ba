#include "python/samebits/_arrays.h"

#include <fmt/format.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace samebits::python {
namespace {

constexpr uint8_t kBoolCode = 6;

/// The start of DLPack 1's table of C functions, which Debian's header predates. A view through it
/// costs 40 ns, against 2 us through torch's __dlpack__.
struct Exchange {
  uint32_t major;
  uint32_t minor;
  std::array<void*, 4> unused;
  int (*view)(void* array, DLTensor* tensor);
  int (*current_stream)(DLDeviceType type, int32_t device, void** stream);
};

const Exchange* exchange_of(nb::handle array) {
  static PyObject* last_type = nullptr;
  static const Exchange* last = nullptr;
  if (array.type().ptr() == last_type) return last;
  const nb::object capsule = nb::getattr(array.type(), "__dlpack_c_exchange_api__", nb::none());
  last = nullptr;
  if (PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") != 0) {
    const auto* table =
        static_cast<const Exchange*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
    if (table->major == 1 && table->view != nullptr) last = table;
  }
  Py_XDECREF(std::exchange(last_type, array.type().inc_ref().ptr()));
  return last;
}

nb::object helper(const char* name) {
  static const nb::handle helpers = nb::module_::import_("samebits._libraries").release();
  return helpers.attr(name);
}

}  // namespace

DLTensor Arrays::through_capsule(const char* name, nb::handle array, bool is_written) {
  const auto take = [&](nb::handle source) {
    nb::ndarray<> written;
    nb::ndarray<nb::ro> read;
    if (is_written ? !nb::try_cast(source, written, false) : !nb::try_cast(source, read, false))
      return false;
    held_.push_back(is_written ? nb::ndarray<nb::ro>(written) : read);
    return true;
  };
  const nb::object source = nb::hasattr(array.type(), "__cuda_array_interface__")
                                ? helper("unsynchronised")(array)
                                : nb::borrow(array);
  // NumPy cannot export the bf16 of ml_dtypes.
  const bool is_bits = !take(source);
  if (is_bits && !take(helper("bfloat16_bits")(array))) {
    throw nb::type_error(
        fmt::format("{} must be a {}DLPack array", name, is_written ? "writable " : "").c_str());
  }
  const nb::ndarray<nb::ro>& held = held_.back();
  return {const_cast<void*>(held.data()),
          {static_cast<DLDeviceType>(held.device_type()), held.device_id()},
          static_cast<int>(held.ndim()),
          {is_bits ? uint8_t{kDLBfloat} : held.dtype().code, held.dtype().bits, held.dtype().lanes},
          const_cast<int64_t*>(held.shape_ptr()),
          const_cast<int64_t*>(held.stride_ptr()),
          0};
}

DLTensor Arrays::view(const char* name, nb::handle array, bool is_written) {
  DLTensor tensor{};
  if (const Exchange* exchange = exchange_of(array)) {
    if (exchange->view(array.ptr(), &tensor) != 0) throw nb::python_error();
    tensor.data = static_cast<std::byte*>(tensor.data) + std::exchange(tensor.byte_offset, 0);
  } else {
    tensor = through_capsule(name, array, is_written);
  }
  if (tensor.dtype.code == kBoolCode) tensor.dtype.code = kDLUInt;
  DLDeviceType& type = tensor.device.device_type;
  if (type == kDLCUDAHost) type = kDLCPU;
  if (type != kDLCPU && type != kDLCUDA && type != kDLCUDAManaged)
    throw nb::value_error(fmt::format("{} is neither on the host nor on a CUDA GPU", name).c_str());
  return tensor;
}

void* current_stream(nb::handle array, DLDevice device) {
  void* stream = nullptr;
  if (const Exchange* exchange = exchange_of(array)) {
    if (exchange->current_stream(device.device_type, device.device_id, &stream) != 0)
      throw nb::python_error();
    return stream;
  }
  return PyLong_AsVoidPtr(nb::int_(helper("current_stream")(array)).ptr());
}

nb::object bytes_beside(nb::handle array, size_t count) {
  return helper("bytes_beside")(array, count);
}

}  // namespace samebits::python
