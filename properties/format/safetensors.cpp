#include "properties/format/safetensors.h"

#include <fmt/format.h>

#include <boost/interprocess/file_mapping.hpp>
#include <boost/interprocess/mapped_region.hpp>
#include <cstring>

#include "properties/errors.h"
#include "properties/format/fields.h"
#include "properties/format/files.h"
#include "properties/format/json.h"

namespace samebits::harness {
namespace {

namespace ipc = boost::interprocess;

constexpr size_t kMaxHeaderBytes = 8 << 20;
constexpr size_t kMaxTensors = 4096;

struct Entry {
  std::string dtype;
  std::vector<int64_t> shape;
  std::vector<int64_t> data_offsets;
};

void describe(Fields& fields, Entry& entry) {
  fields.required("dtype", entry.dtype);
  fields.required("shape", entry.shape, {.low = 0});
  fields.required("data_offsets", entry.data_offsets, {.low = 0});
}

template <class T>
T load(std::span<const std::byte> bytes, size_t index) {
  T value;
  std::memcpy(&value, &bytes[index * sizeof(T)], sizeof(T));
  return value;
}

/// The types that operators read all end in their width in bits.
double element_bytes(const std::string& dtype) {
  return std::stoi(dtype.substr(dtype.size() - 2)) / 8.0;
}

}  // namespace

DType StoredTensor::float_type() const {
  const auto types = stored_float_types();
  return static_cast<DType>(std::ranges::find(types, dtype) - types.begin());
}

std::vector<int64_t> StoredTensor::integers() const {
  const bool is_wide = dtype == "I64";
  std::vector<int64_t> values(bytes.size() / (is_wide ? 8 : 4));
  for (size_t index = 0; index < values.size(); ++index) {
    values[index] = is_wide ? load<int64_t>(bytes, index) : load<int32_t>(bytes, index);
  }
  return values;
}

Safetensors::Safetensors(const std::filesystem::path& path) : source_(path.string()) {
  std::error_code error;
  const size_t size = std::filesystem::file_size(path, error);
  if (error) throw InputError("{}: {}", source_, error.message());
  if (size < 8) throw InputError("{}: truncated: {} bytes cannot hold a header", source_, size);
  std::shared_ptr<ipc::mapped_region> region;
  try {
    region = std::make_shared<ipc::mapped_region>(ipc::file_mapping(path.c_str(), ipc::read_only),
                                                  ipc::read_only);
  } catch (const ipc::interprocess_exception& failure) {
    throw InputError("{}: {}", source_, failure.what());
  }
  mapping_ = region;
  const std::span file(static_cast<const std::byte*>(region->get_address()), size);

  const auto header_bytes = load<uint64_t>(file, 0);
  if (header_bytes > std::min(size - 8, kMaxHeaderBytes)) {
    throw InputError("{}: truncated, or not safetensors: its header claims {} bytes; allowed: {}",
                     source_, header_bytes, std::min(size - 8, kMaxHeaderBytes));
  }
  const Json header = parse_json({reinterpret_cast<const char*>(file.data() + 8), header_bytes},
                                 source_, kMaxTensors);
  const auto data = file.subspan(8 + header_bytes);
  for (const auto& [name, json] : header.items()) {
    if (name == "__metadata__") continue;
    const std::string where = fmt::format("{}: tensor {}", source_, one_line(name));
    const auto entry = from_json<Entry>(one_line(json), where);
    const auto& range = entry.data_offsets;
    if (range.size() != 2 || range[0] > range[1] || range[1] > std::ssize(data)) {
      throw InputError("{}: data_offsets is [{}], but the file has {} bytes of data: truncated?",
                       where, fmt::join(range, ", "), data.size());
    }
    tensors_[name] = {entry.dtype, entry.shape, data.subspan(range[0], range[1] - range[0])};
  }
}

const StoredTensor& Safetensors::get(const std::string& name,
                                     const std::vector<std::string>& dtypes) const {
  if (!has(name)) {
    Json names = Json::array();
    for (const auto& entry : tensors_) names.push_back(entry.first);
    throw InputError("{}: has no tensor \"{}\"; it has {:.200}", source_, name, one_line(names));
  }
  const StoredTensor& tensor = tensors_.at(name);
  if (!contains(dtypes, tensor.dtype)) {
    throw InputError("{}: {}.dtype is {}; allowed: {}", source_, name, one_line(tensor.dtype),
                     fmt::join(dtypes, ", "));
  }
  double bytes = element_bytes(tensor.dtype);  // A double cannot wrap round to the right size.
  for (const int64_t extent : tensor.shape) bytes *= static_cast<double>(extent);
  if (bytes != static_cast<double>(tensor.bytes.size())) {
    throw InputError("{}: {}.shape is [{}], which does not match its {} bytes", source_, name,
                     fmt::join(tensor.shape, ", "), tensor.bytes.size());
  }
  return tensor;
}

void write_safetensors(const std::filesystem::path& path,
                       const std::map<std::string, StoredTensor>& tensors) {
  Json header = Json::object();
  std::string data;
  for (const auto& [name, tensor] : tensors) {
    header[name] = {{"dtype", tensor.dtype},
                    {"shape", tensor.shape},
                    {"data_offsets", {data.size(), data.size() + tensor.bytes.size()}}};
    data.append(reinterpret_cast<const char*>(tensor.bytes.data()), tensor.bytes.size());
  }
  std::string text = one_line(header);
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const uint64_t length = text.size();
  replace_file(path, std::string(reinterpret_cast<const char*>(&length), 8) + text + data);
}

}  // namespace samebits::harness
