#include "properties/target/target.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <cstring>
#include <fstream>
#include <sstream>

#include "properties/errors.h"

namespace samebits::harness {
namespace {

/// The loader takes another file for another library, and gives it its own static variables.
std::filesystem::path copy_of(const std::filesystem::path& library) {
  // The copy finds the libraries that it needs among those that the original has loaded.
  dlopen(std::filesystem::absolute(library).c_str(), RTLD_NOW | RTLD_LOCAL);
  const std::filesystem::path copy =
      fmt::format("/proc/self/fd/{}", memfd_create("target", MFD_CLOEXEC));
  if (!(std::ofstream(copy, std::ios::binary) << std::ifstream(library, std::ios::binary).rdbuf())
           .flush()) {
    throw EnvironmentError("cannot copy {} into memory", library.string());
  }
  return copy;
}

const SamebitsTarget* load(const std::filesystem::path& library) {
  void* handle = dlopen(std::filesystem::absolute(library).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw InputError("cannot load the target: {}", dlerror());
  const auto entry = reinterpret_cast<decltype(&samebits_target)>(dlsym(handle, "samebits_target"));
  const SamebitsTarget* table = entry != nullptr ? entry() : nullptr;
  if (table == nullptr) throw InputError("{}: does not export samebits_target", library.string());
  if (table->abi != SAMEBITS_TARGET_ABI) {
    throw InputError("{}: abi is {}; allowed: {}", library.string(), table->abi,
                     int{SAMEBITS_TARGET_ABI});
  }
  if (table->contract == nullptr || table->run == nullptr) {
    throw InputError("{}: a target needs both contract and run", library.string());
  }
  return table;
}

Report to_report(int code, const SamebitsReport& raw) {
  return {code,
          {raw.kernel, strnlen(raw.kernel, sizeof(raw.kernel))},
          {raw.message, strnlen(raw.message, sizeof(raw.message))},
          raw.workspace_bytes,
          raw.fallback != 0};
}

}  // namespace

Target::Target(const std::filesystem::path& library, int lane, int lanes, const Target* beside)

    : Target(load(lane == 0 ? library : copy_of(library)), library.string(), lanes, beside) {}

Target::Target(const SamebitsTarget* table, const std::string& name, int lanes,
               const Target* beside)
    : table_(table), contract_(from_json<Contract>(table_->contract(), name + ": contract")) {
  if (!contract_.invalid.empty()) throw InputError("{}: {}", name, contract_.invalid);
  if (!contract_.unavailable.empty()) throw EnvironmentError("{}", contract_.unavailable);
  if (beside != nullptr) space_ = beside->space_;
  if (!space_)
    space_ = contract_.device == DeviceKind::kCuda ? make_cuda_space(lanes) : make_host_space();
}

Report Target::call(decltype(SamebitsTarget::run) function, Arguments arguments,
                    Stream stream) const {
  const DLDevice device = {space_->is_cuda() ? kDLCUDA : kDLCPU, 0};
  std::vector<SamebitsTensor> tensors;
  tensors.reserve(arguments.tensors.size());
  for (auto& [name, tensor] : arguments.tensors) {
    tensors.push_back({name.c_str(),
                       {tensor.data, device, static_cast<int>(tensor.shape.size()), tensor.dtype,
                        tensor.shape.data(), tensor.strides.data(), 0}});
  }
  std::vector<SamebitsOption> options;
  for (const auto& [name, value] : arguments.options) {
    if (const auto* text = std::get_if<std::string>(&value)) {
      options.push_back({name.c_str(), text->c_str(), 0});
    } else if (const auto* whole = std::get_if<int64_t>(&value)) {
      options.push_back({name.c_str(), nullptr, static_cast<double>(*whole)});
    } else {
      options.push_back({name.c_str(), nullptr, std::get<double>(value)});
    }
  }
  const SamebitsCall raw_call = {arguments.op.c_str(),     tensors.data(),           tensors.size(),
                                 options.data(),           options.size(),           stream,
                                 arguments.workspace.data, arguments.workspace.bytes};
  SamebitsReport report{};
  const int code = function(&raw_call, &report);
  return to_report(code, report);
}

std::optional<Report> Target::plan(const Arguments& arguments) const {
  if (table_->plan == nullptr) return std::nullopt;
  return call(table_->plan, arguments, nullptr);
}

Report Target::run(const Arguments& arguments, Stream stream) const {
  return call(table_->run, arguments, stream);
}

bool Target::has_graphs() const { return space_->is_cuda() || table_->begin_capture != nullptr; }

Graph Target::capture(Stream stream, const std::function<void()>& enqueue) const {
  if (table_->begin_capture == nullptr) return capture_cuda_graph(stream, enqueue);
  table_->begin_capture();
  try {
    enqueue();
  } catch (...) {
    table_->destroy_graph(table_->end_capture());
    throw;
  }
  const std::shared_ptr<void> graph(table_->end_capture(), table_->destroy_graph);
  if (!graph) throw DeviceFault("the target's own capture failed");
  const auto launch = [this, graph](Stream /*stream*/) {
    SamebitsReport raw{};
    const int code = table_->launch_graph(graph.get(), &raw);
    if (code != SAMEBITS_OK) throw DeviceFault("{}", to_report(code, raw).message);
  };
  return {launch, table_->graph_launches != nullptr ? table_->graph_launches(graph.get()) : 0};
}

void Target::set_machine(const std::string& profile, uint64_t seed) const {
  const auto& known = contract_.profiles;
  if (table_->set_machine == nullptr || known.empty()) return;
  if (!profile.empty() && !contains(known, profile)) {
    throw InputError("machine.profile is {:?}; allowed: {}", profile, fmt::join(known, ", "));
  }
  table_->set_machine((profile.empty() ? known.front() : profile).c_str(), seed);
}

std::vector<std::string> Target::take_probes() const {
  std::vector<std::string> names;
  std::istringstream lines(table_->take_probes != nullptr ? table_->take_probes() : "");
  for (std::string name; std::getline(lines, name);) names.push_back(name);
  return names;
}

}  // namespace samebits::harness
