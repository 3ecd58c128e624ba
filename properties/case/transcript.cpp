#include "properties/case/transcript.h"

#include <fmt/core.h>

#include <utility>

#include "properties/errors.h"
#include "properties/format/files.h"

namespace samebits::harness {

Transcript::Transcript(Space& space, std::filesystem::path folder)
    : space_(space), folder_(std::move(folder)), events_(folder_ / kEvents) {
  space.on_buffer = [this](const Allocation& memory, const Bands& bands) {
    known_.push_back({memory, memory.get(), bands});
  };
}

Json Transcript::place_of(const void* address, std::optional<int> episode) const {
  for (size_t index = 0; index < known_.size(); ++index) {
    const Known& buffer = known_[index];
    // Addresses are used again, once a buffer is gone.
    if (episode ? !used_.at(*episode).contains(index) : buffer.owner.expired()) continue;
    const int64_t offset = static_cast<const std::byte*>(address) - buffer.start;
    if (offset >= 0 && offset < buffer.bands.extent())
      return {{"buffer", index}, {"offset", offset}};
  }
  throw Unsupported("a call names memory that is not the case's");
}

std::string Transcript::store(std::span<const std::byte> bytes) const {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  std::string name = fmt::format("{:016x}.bin", std::hash<std::string_view>()(text));
  write_file(folder_ / kData / name, text);
  return name;
}

/// Of those that the episode has not used yet.
Json Transcript::memory_of(const std::set<size_t>& buffers) {
  Json memory = Json::array();
  for (const size_t index : buffers) {
    if (!used_.back().insert(index).second) continue;
    const Bands& bands = known_[index].bands;
    std::vector<std::byte> bytes(bands.count * bands.bytes);
    for (int64_t band = 0; band < bands.count; ++band) {
      space_.copy_out(&bytes[band * bands.bytes], known_[index].start + band * bands.pitch,
                      bands.bytes);
    }
    memory.push_back({{"buffer", index},
                      {"bands", bands.count},
                      {"pitch", bands.pitch},
                      {"file", store(bytes)}});
  }
  return memory;
}

void Transcript::add(Json event) {
  event["episode"] = episode_;
  if (!(events_ << one_line(event) << '\n').flush())
    throw DiskError("cannot write {}", (folder_ / kEvents).string());
}

void Transcript::add_machine(const Machine& machine) {
  add({{"do", "machine"}, {"profile", machine.profile}, {"seed", machine.seed}});
}

void Transcript::add_call(const Arguments& arguments, int stream) {
  Json event = {{"do", "call"}, {"op", arguments.op}, {"stream", stream}};
  std::set<size_t> buffers;
  const auto place = [&](const void* address) {
    Json found = place_of(address);
    buffers.insert(found["buffer"].get<size_t>());
    return found;
  };
  for (const auto& [name, tensor] : arguments.tensors) {
    Json& entry = event["tensors"][name] = place(tensor.data);
    entry["dtype"] = {tensor.dtype.code, tensor.dtype.bits};
    entry["shape"] = tensor.shape;
    entry["strides"] = tensor.strides;
  }
  for (const auto& option : arguments.options) {
    std::visit([&](const auto& value) { event["options"][option.first] = value; }, option.second);
  }
  if (arguments.workspace.bytes > 0)
    (event["workspace"] = place(arguments.workspace.data))["bytes"] = arguments.workspace.bytes;
  if (is_capturing_) {
    in_graph_.merge(buffers);
  } else {
    event["memory"] = memory_of(buffers);
  }
  add(std::move(event));
}

void Transcript::begin_capture() {
  in_graph_.clear();
  is_capturing_ = true;
  add({{"do", "begin_capture"}});
}

void Transcript::end_capture() {
  is_capturing_ = false;
  add({{"do", "end_capture"}});
}

void Transcript::add_launch() { add({{"do", "launch"}, {"memory", memory_of(in_graph_)}}); }

void Transcript::end_episode() {
  ++episode_;
  used_.emplace_back();
}

Json Transcript::to_tree(const Region& region) const {
  return {{"episode", region.origin.episode},
          {"out", place_of(region.origin.out, region.origin.episode)},
          {"tensor", region.tensor},
          {"box", region.box},
          {"is_swapped", region.is_swapped},
          {"is_unordered", region.is_unordered}};
}

void Transcript::conclude(const Evidence& evidence) {
  using Kind = Evidence::Kind;
  constexpr std::array kNames = {"", "same", "equals", "near", "top_k", "unchanged"};
  if (evidence.kind == Kind::kNone) return;
  Json tree = {{"must", kNames.at(static_cast<size_t>(evidence.kind))},
               {"actual", to_tree(evidence.actual)}};
  if (evidence.kind == Kind::kSame) {
    tree["other"] = to_tree(evidence.other);
  } else if (evidence.kind != Kind::kUnchanged) {
    tree["file"] = store(std::as_bytes(std::span(evidence.values)));
  }
  if (evidence.kind == Kind::kNear) tree["budget"] = evidence.budget;
  write_file(folder_ / kEvidence, indented(tree));
}

}  // namespace samebits::harness
