#include "properties/case/live_call.h"

#include <fmt/format.h>

#include <cstring>
#include <span>

#include "properties/errors.h"
#include "properties/format/safetensors.h"

namespace samebits::harness {
namespace {

constexpr int64_t kMostElements = 1 << 30;

}  // namespace

LiveCall::LiveCall(const SamebitsCall& call) : stream_(static_cast<Stream>(call.stream)) {
  arguments_.op = call.op;
  for (const auto& [name, given] : std::span(call.tensors, call.tensor_count)) {
    arguments_.tensors[name] = {given.data,
                                given.dtype,
                                {given.shape, given.shape + given.ndim},
                                {given.strides, given.strides + given.ndim}};
    is_on_gpu_ = given.device.device_type != kDLCPU;
  }
  for (const auto& [name, text, number] : std::span(call.options, call.option_count)) {
    arguments_.options[name] = number;
    if (text != nullptr) arguments_.options[name] = text;
  }
}

const Tensor& LiveCall::tensor(const std::string& name, size_t axes) const {
  if (!has(name)) throw InputError("{} is missing", name);
  const Tensor& found = arguments_.tensors.at(name);
  if (found.shape.size() == axes) return found;
  throw InputError("{} has {} axes; allowed: {}", name, found.shape.size(), axes);
}

DType LiveCall::dtype_of(const std::string& name) const {
  if (!has(name)) throw InputError("{} is missing", name);
  for (const DType dtype : all_of<DType>()) {
    if (arguments_.tensors.at(name).dtype == dlpack_type(dtype)) return dtype;
  }
  throw InputError("{} has another dtype than f32, bf16 and f16", name);
}

double LiveCall::number(const std::string& name, double fallback) const {
  if (!arguments_.options.contains(name)) return fallback;
  if (const auto* number = std::get_if<double>(&arguments_.options.at(name))) return *number;
  throw InputError("{} is text; allowed: a number", name);
}

int LiveCall::whole_number(const std::string& name, int fallback) const {
  return static_cast<int>(std::clamp<double>(number(name, fallback), INT32_MIN, INT32_MAX));
}

size_t LiveCall::choice_among(const std::string& name,
                              std::span<const std::string_view> names) const {
  const auto* text = std::get_if<std::string>(&arguments_.options.at(name));
  if (text != nullptr && contains(names, *text))
    return std::ranges::find(names, *text) - names.begin();
  throw InputError("{} is none of {}", name, fmt::join(names, ", "));
}

Words LiveCall::fetch(Tensor tensor) const {
  const int64_t size = tensor.dtype.bits / 8;
  int64_t lowest = 0;
  int64_t highest = 0;
  int64_t elements = 1;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    const int64_t reach = (tensor.shape[axis] - 1) * tensor.strides[axis] * size;
    (reach < 0 ? lowest : highest) += reach;
    elements *= tensor.shape[axis];
  }
  if (elements == 0) return {};
  if (elements > kMostElements)
    throw InputError("a tensor has {} elements; allowed: up to {}", elements, kMostElements);
  std::vector<std::byte> staged(is_on_gpu_ ? highest - lowest + size : 0);
  if (is_on_gpu_) {
    copy_from_gpu(staged.data(), static_cast<std::byte*>(tensor.data) + lowest, staged.size(),
                  stream_);
    tensor.data = staged.data() - lowest;
  }
  return read_lines(*make_host_space(), tensor, first_lines(tensor.shape[0]));
}

void LiveCall::store(const std::string& name, std::vector<int64_t> shape, const Words& words) {
  const DLDataType dtype = arguments_.tensors.at(name).dtype;
  const bool is_integer = dtype.code == kDLInt || dtype.code == kDLUInt;
  Kept& kept =
      kept_[name] = {is_integer ? "I32" : stored_name_of(dtype_of(name)), std::move(shape), {}};
  const size_t size = is_integer ? 4 : dtype.bits / 8;
  kept.bytes.resize(words.size() * size);
  for (size_t index = 0; index < words.size(); ++index)
    std::memcpy(&kept.bytes[index * size], &words[index], size);
}

Words LiveCall::keep(const std::string& name) {
  const Tensor& whole = arguments_.tensors.at(name);
  if (whole.shape.empty() || whole.shape.size() > 4)
    throw InputError("{} has {} axes; allowed: 1 to 4", name, whole.shape.size());
  Words words = fetch(whole);
  store(name, whole.shape, words);
  return words;
}

void LiveCall::keep_lines(const std::string& name, const Tensor& line,
                          const std::vector<Tensor>& lines) {
  Words words;
  for (const Tensor& one : lines) std::ranges::copy(fetch(one), std::back_inserter(words));
  std::vector<int64_t> shape = line.shape;
  shape[0] = std::ssize(lines);
  store(name, std::move(shape), words);
}

void LiveCall::save(const std::filesystem::path& file) const {
  std::map<std::string, StoredTensor> tensors;
  for (const auto& [name, kept] : kept_) tensors[name] = {kept.dtype, kept.shape, kept.bytes};
  write_safetensors(file, tensors);
}

View LiveCall::view_of(const std::string& name, int64_t rows, int64_t columns, int64_t row_stride,
                       int64_t column_stride) {
  const Tensor& tensor = arguments_.tensors.at(name);
  const auto address = reinterpret_cast<uintptr_t>(tensor.data);
  const bool is_compact =
      (rows <= 1 || row_stride == columns) && (columns <= 1 || column_stride == 1);
  // Beyond 16 bytes, a whole tensor's alignment is its allocator's whim.
  if (is_compact && address % 16 == 0) return {};
  const auto offset = static_cast<int>(address % 256 / (tensor.dtype.bits / 8));
  View view = {.offset = offset};
  // Libraries give an axis of one element any stride.
  if (columns <= 1) column_stride = 1;
  if (rows <= 1) row_stride = std::max(std::abs(row_stride), columns * column_stride);
  view.transposed = std::abs(row_stride) < std::abs(column_stride);
  if (view.transposed) std::swap(row_stride, column_stride);
  if (column_stride >= 1 && column_stride <= kMostColumnStride) {
    view.column_stride = static_cast<int>(column_stride);
    view.reversed = row_stride < 0;
    view.row_gap = std::abs(row_stride) - view.line_extent(view.transposed ? rows : columns);
    if (view.row_gap >= 0) return view;
  }
  note_lost_strides(name);
  return {.offset = offset};
}

View LiveCall::view_of(const std::string& name) {
  const Tensor& found = tensor(name, arguments_.tensors.at(name).shape.size() == 1 ? 1 : 2);
  const bool is_vector = found.shape.size() == 1;
  View view = view_of(name, is_vector ? 1 : found.shape[0], found.shape.back(),
                      is_vector ? 0 : found.strides[0], found.strides.back());
  if (is_vector) view.row_gap = 0;
  return view;
}

std::string LiveCall::note() const {
  if (lost_.empty()) return "a saved call";
  return fmt::format("a saved call, without the strides of {}", fmt::join(lost_, ", "));
}

}  // namespace samebits::harness
