#include "properties/topk/recording.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string>

#include "properties/case/live_call.h"
#include "properties/errors.h"
#include "properties/format/files.h"

namespace samebits::harness::topk {
namespace {

std::vector<std::string> index_types() { return {"I32", "I64"}; }

std::vector<int32_t> narrowed(const StoredTensor& tensor, const std::string& name) {
  std::vector<int32_t> values;
  for (const int64_t value : tensor.integers()) {
    if (!std::in_range<int32_t>(value))
      throw InputError("{} holds {}; allowed: int32", name, value);
    values.push_back(static_cast<int32_t>(value));
  }
  return values;
}

std::vector<int32_t> indices(const Recording& recording, const std::string& name) {
  const StoredTensor& tensor = recording.file().get(name, index_types());
  if (tensor.bytes.size() > sizeof(int64_t) * kMaxRequests) {
    throw InputError("{} has more than {} entries", name, kMaxRequests);
  }
  return narrowed(tensor, name);
}

/// Lengths for each row make every row a request of its own.
void derive_decode_requests(Spec& spec) {
  const Recording& recording = *spec.recording;
  const std::vector<int32_t> lengths = indices(recording, "seq_lens");
  int& next_n = spec.geometry.next_n;
  if (std::ssize(lengths) == recording.rows()) next_n = 1;
  if (std::ssize(lengths) * next_n != recording.rows()) {
    throw InputError("seq_lens has {} entries for {} rows of logits, and geometry.next_n is {}",
                     lengths.size(), recording.rows(), next_n);
  }
  const Hints hints = {recording.file().has("hints") ? HintPattern::kRecorded : HintPattern::kNone};
  for (int id = 0; id < std::ssize(lengths); ++id) {
    spec.requests.push_back({.length = lengths[id], .row = id * next_n, .hints = hints});
  }
}

void derive_prefill_requests(Spec& spec) {
  const std::vector<int32_t> starts = indices(*spec.recording, "row_starts");
  const std::vector<int32_t> ends = indices(*spec.recording, "row_ends");
  if (std::ssize(starts) != spec.recording->rows() || ends.size() != starts.size()) {
    throw InputError("row_starts has {} entries and row_ends {}, for {} rows of logits",
                     starts.size(), ends.size(), spec.recording->rows());
  }
  for (int row = 0; row < std::ssize(starts); ++row) {
    const auto [start, end] =
        ends[row] > starts[row] ? std::pair{starts[row], ends[row]} : std::pair{0, 0};
    if (start < 0 || end > spec.geometry.width) {
      throw InputError("the call breaks the contract: row_starts and row_ends give row {} the "
                       "window [{}, {}); allowed: within [0, {})",
                       row, start, end, spec.geometry.width);
    }
    spec.requests.push_back({.length = end - start, .start = start, .row = row});
  }
}

}  // namespace

Recording::Recording(const std::filesystem::path& path)
    : file_(path), logits_(file_.get("logits", stored_float_types())) {
  if (logits_.shape.size() != 2 || rows() < 1 || rows() > kMaxStepRows || width() > kTopkMaxWidth) {
    throw InputError("logits.shape is [{}]; allowed: [1 to {} rows, up to {} columns]",
                     fmt::join(logits_.shape, ", "), kMaxStepRows, kTopkMaxWidth);
  }
  if (!file_.has("hints")) return;
  hints_ = file_.get("hints", index_types());
  if (hints_.shape.size() != 2 || hints_.shape[0] < 1 || rows() % hints_.shape[0] != 0) {
    throw InputError("hints.shape is [{}]; allowed: [requests, k], for {} rows of logits",
                     fmt::join(hints_.shape, ", "), rows());
  }
}

std::span<const std::byte> Recording::scores(int64_t row, int64_t start, int64_t length) const {
  const int64_t size = dtype() == DType::kF32 ? 4 : 2;
  return logits_.bytes.subspan((row * width() + start) * size, length * size);
}

std::vector<int32_t> Recording::hints(int64_t row) const {
  const size_t size = hints_.bytes.size() / hints_.shape[0];
  const int64_t request = row / (rows() / hints_.shape[0]);
  std::vector<int32_t> values;
  for (const int64_t hint :
       StoredTensor{hints_.dtype, {}, hints_.bytes.subspan(request * size, size)}.integers()) {
    values.push_back(static_cast<int32_t>(std::clamp<int64_t>(hint, INT32_MIN, INT32_MAX)));
  }
  return values;
}

void attach_recording(Spec& spec, const std::filesystem::path& folder) {
  spec.tensors = std::filesystem::absolute(folder / spec.tensors).string();
  spec.recording = std::make_shared<Recording>(spec.tensors);
  Geometry& geometry = spec.geometry;
  if (geometry.dtype != Geometry{}.dtype && geometry.dtype != spec.recording->dtype()) {
    throw InputError("logits is {}, but geometry.dtype is {}", name_of(spec.recording->dtype()),
                     name_of(geometry.dtype));
  }
  geometry.dtype = spec.recording->dtype();
  if (geometry.width == Geometry::kUnset)
    geometry.width = static_cast<int>(spec.recording->width());
  if (geometry.width > spec.recording->width()) {
    throw InputError("logits has {} columns, but geometry.width is {}", spec.recording->width(),
                     geometry.width);
  }
  if (!spec.requests.empty()) return;
  spec.is_decode() ? derive_decode_requests(spec) : derive_prefill_requests(spec);
}

void save_call(LiveCall& call, const std::filesystem::path& path) {
  Spec spec;
  spec.header.op = call.op();
  const Tensor& logits = call.tensor("logits", 2);
  spec.geometry = {call.dtype_of("logits"), static_cast<int>(call.tensor("out", 2).shape[1]),
                   static_cast<int>(logits.shape[1]), call.whole_number("next_n", 1),
                   call.whole_number("compress_ratio", 1)};
  const auto setting = [&](const char* name) {
    const double value = call.number(name, -1);
    return value < 0 ? std::nullopt : std::optional(value != 0);
  };
  spec.options = {
      .engine = engine_from(call.choice<TopkEngine>("engine"), spec.is_decode(), setting),
      .longest_row = call.whole_number("longest_row", 0),
      .maxima = call.has("block_maxima") ? Maxima::kExact : Maxima::kNone};
  if (call.has("page_table")) {
    spec.extras = {std::min(call.whole_number("page_size", 1), kTopkMaxWidth),
                   call.whole_number("page_stride", 0)};
  }
  spec.extras.offsets = call.has("offsets");
  spec.extras.indices = call.has("indices");
  spec.extras.values = call.has("values");
  if (call.has("prior"))
    spec.extras.slots =
        static_cast<int>(std::min<int64_t>(call.tensor("prior", 2).shape[0], kMaxSlots));
  const char* lengths = spec.is_decode() ? "seq_lens" : "row_ends";
  static_cast<void>(call.tensor(lengths, 1));
  spec.layout = {call.view_of("logits"), call.view_of(lengths),
                 call.has("hints") ? call.view_of("hints") : View{}, call.view_of("out")};
  for (const char* name : {"logits", "seq_lens", "hints", "row_starts", "row_ends"}) {
    if (call.has(name)) call.keep(name);
  }
  spec.header.note = call.note();
  spec.tensors = tensors_beside(path).filename().string();
  call.save(tensors_beside(path));
  replace_file(path, spec_json(spec, true));
}

Spec save_recording(Spec spec, const std::filesystem::path& path) {
  const Recording& recording = *spec.recording;
  const auto [dtype, k, width, next_n, ratio] = spec.geometry;
  std::vector<std::byte> logits;
  std::vector<int32_t> hints;
  int rows = 0;
  for (Request& request : spec.requests) {
    if (request.row < 0) continue;
    const int first = std::exchange(request.row, rows);
    for (int row = first; row < first + spec.rows_of(request); ++row, ++rows) {
      const auto scores = recording.scores(row, 0, width);
      logits.insert(logits.end(), scores.begin(), scores.end());
      if (recording.has_hints(k))
        std::ranges::copy(recording.hints(row), std::back_inserter(hints));
    }
  }
  spec.tensors = rows > 0 ? path.filename().string() : "";
  std::map<std::string, StoredTensor> tensors;
  tensors["logits"] = {stored_name_of(dtype), {rows, width}, logits};
  if (!hints.empty()) tensors["hints"] = {"I32", {rows, k}, std::as_bytes(std::span(hints))};
  if (rows > 0) write_safetensors(path, tensors);
  return spec;
}

}  // namespace samebits::harness::topk
