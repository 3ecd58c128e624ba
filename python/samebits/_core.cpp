// Turns Python arguments into a call of the target ABI, and makes it on our own kernels.
#include <dlfcn.h>
#include <fmt/format.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "python/samebits/_arrays.h"
#include "samebits/recurrent.h"
#include "samebits/target.h"

namespace samebits::python {
namespace {

constexpr size_t kMostParameters = 48;

/// Each library is loaded at its first use, so that importing needs no GPU.
class Home {
 public:
  explicit Home(std::string folder) : folder_(std::move(folder)) {}

  const SamebitsTarget& kernels(bool on_gpu) {
    const SamebitsTarget*& table = tables_.at(on_gpu ? 1 : 0);
    if (table == nullptr) {
      table = function<decltype(samebits_target)>(
          on_gpu ? "targets/cuda.so" : "targets/emulator.so", "samebits_target")();
    }
    return *table;
  }

  template <class Function>
  Function* function(const char* library, const char* name) const {
    void* handle = dlopen(fmt::format("{}/{}", folder_, library).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr)
      throw std::runtime_error(fmt::format("this build of samebits cannot do that: {}", dlerror()));
    return reinterpret_cast<Function*>(dlsym(handle, name));
  }

 private:
  std::string folder_;
  std::array<const SamebitsTarget*, 2> tables_{};
};

void raise_unless_ok(int code, const SamebitsReport& report) {
  if (code == SAMEBITS_REFUSED) throw nb::value_error(report.message);
  if (code != SAMEBITS_OK) throw std::runtime_error(report.message);
}

enum class Kind : uint8_t { kInput, kOutput, kOption, kStream, kWorkspace };

struct Parameter {
  nb::object key;  ///< Interned, as are the keywords of most calls.
  std::string name;
  Kind kind;
};

using Values = std::array<nb::handle, kMostParameters>;

/// One call's arguments, as the ABI has them.
class Packed {
 public:
  Packed(const std::string& op, const std::vector<Parameter>& parameters, const Values& values)
      : call_{op.c_str(), tensors_.data(), 0, options_.data(), 0, nullptr, nullptr, 0} {
    nb::handle stream;
    for (size_t index = 0; index < parameters.size(); ++index) {
      const nb::handle value = values[index];
      if (!value || value.is_none()) continue;
      const Parameter& parameter = parameters[index];
      if (parameter.kind == Kind::kStream) {
        stream = value;
      } else if (parameter.kind == Kind::kOption) {
        add_option(parameter.name.c_str(), value);
      } else if (parameter.kind == Kind::kWorkspace) {
        set_workspace(value);
      } else {
        tensors_[call_.tensor_count++] = {
            parameter.name.c_str(),
            view(parameter.name.c_str(), value, parameter.kind == Kind::kOutput)};
      }
    }
    if (stream) {
      call_.stream = PyLong_AsVoidPtr(nb::cast<nb::int_>(stream).ptr());
    } else if (is_on_gpu()) {
      call_.stream = current_stream(first_, device_);
    }
  }

  [[nodiscard]] const SamebitsCall* call() const { return &call_; }
  [[nodiscard]] bool is_on_gpu() const { return device_.device_type != kDLCPU; }
  [[nodiscard]] nb::handle first_array() const { return first_; }

  void set_workspace(nb::handle array) {
    const DLTensor tensor = view("workspace", array, true);
    if (tensor.ndim != 1 || (tensor.shape[0] > 1 && tensor.strides[0] != 1))
      throw nb::value_error("workspace must be dense, with one axis");
    call_.workspace = tensor.data;
    call_.workspace_bytes = tensor.shape[0] * tensor.dtype.bits / 8;
  }

 private:
  DLTensor view(const char* name, nb::handle array, bool is_written) {
    const DLTensor tensor = arrays_.view(name, array, is_written);
    if (!first_) {
      first_ = array;
      device_ = tensor.device;
    } else if (tensor.device.device_type != device_.device_type ||
               tensor.device.device_id != device_.device_id) {
      throw nb::value_error(
          fmt::format("{} is on another device than the arrays before it", name).c_str());
    }
    return tensor;
  }

  void add_option(const char* name, nb::handle value) {
    SamebitsOption& option = options_[call_.option_count++] = {name, nullptr, 0};
    if (nb::isinstance<nb::str>(value)) {
      option.text = nb::cast<const char*>(value);
    } else if (!nb::try_cast(value, option.number)) {
      throw nb::type_error(fmt::format("{} is neither a number nor text", name).c_str());
    }
  }

  std::array<SamebitsTensor, kMostParameters> tensors_;
  std::array<SamebitsOption, kMostParameters> options_;
  SamebitsCall call_;
  Arrays arrays_;
  nb::handle first_;
  DLDevice device_ = {kDLCPU, 0};
};

class Operator {
 public:
  /// The first `required` parameters must be given, and the first `positional` may go by position.
  Operator(Home& home, std::string op, const std::vector<std::string>& names,
           const std::vector<Kind>& kinds, size_t required, size_t positional)
      : home_(home), op_(std::move(op)), required_(required), positional_(positional) {
    for (size_t index = 0; index < std::min(names.size(), kMostParameters); ++index) {
      parameters_.push_back({nb::steal(PyUnicode_InternFromString(names[index].c_str())),
                             names[index], kinds.at(index)});
    }
  }

  void run(const nb::args& args, const nb::kwargs& keywords) {
    Packed packed(op_, parameters_, bound(args, keywords));
    const SamebitsTarget& kernels = home_.kernels(packed.is_on_gpu());
    SamebitsReport report{};
    const int code = has_needed_workspace_ ? SAMEBITS_REFUSED : kernels.run(packed.call(), &report);
    if (code == SAMEBITS_OK) {
      // Only top-K has engines that a caller can ask for in vain.
      if (report.fallback != 0 && op_.starts_with("topk") &&
          PyErr_WarnEx(PyExc_RuntimeWarning, report.message, 1) != 0) {
        throw nb::python_error();
      }
      return;
    }
    if (code != SAMEBITS_REFUSED) raise_unless_ok(code, report);
    // Most operators need no workspace, and so are not asked until they refuse to run without.
    nb::object workspace;
    if (packed.call()->workspace == nullptr &&
        kernels.plan(packed.call(), &report) == SAMEBITS_OK && report.workspace_bytes > 0) {
      has_needed_workspace_ = true;
      workspace = bytes_beside(packed.first_array(), report.workspace_bytes);
      packed.set_workspace(workspace);
    }
    raise_unless_ok(kernels.run(packed.call(), &report), report);
  }

  void save(const nb::bytes& path, const nb::args& args, const nb::kwargs& keywords) const {
    using Save = int(const SamebitsCall*, const char*, SamebitsReport*);
    const Packed packed(op_, parameters_, bound(args, keywords));
    SamebitsReport report{};
    raise_unless_ok(home_.function<Save>("harness.so", "samebits_save_call")(packed.call(),
                                                                             path.c_str(), &report),
                    report);
  }

 private:
  [[noreturn]] void refuse(const std::string& what) const {
    throw nb::type_error(fmt::format("{}() {}", op_, what).c_str());
  }

  [[nodiscard]] size_t index_of(nb::handle key) const {
    auto found =
        std::ranges::find_if(parameters_, [&](const Parameter& one) { return one.key.is(key); });
    if (found == parameters_.end())
      found = std::ranges::find(parameters_, nb::cast<std::string>(key), &Parameter::name);
    if (found == parameters_.end()) refuse("has no parameter " + nb::cast<std::string>(key));
    return found - parameters_.begin();
  }

  [[nodiscard]] Values bound(const nb::args& args, const nb::kwargs& keywords) const {
    if (args.size() > positional_)
      refuse(fmt::format("takes up to {} positional arguments", positional_));
    Values values;
    for (size_t index = 0; index < args.size(); ++index)
      values[index] = PyTuple_GetItem(args.ptr(), static_cast<Py_ssize_t>(index));
    for (const auto [key, value] : keywords) {
      const size_t index = index_of(key);
      if (std::exchange(values[index], value))
        refuse("got two values for " + parameters_[index].name);
    }
    for (size_t index = 0; index < required_; ++index) {
      if (!values[index] || values[index].is_none()) refuse("needs " + parameters_[index].name);
    }
    return values;
  }

  Home& home_;
  std::string op_;
  std::vector<Parameter> parameters_;
  size_t required_;
  size_t positional_;
  bool has_needed_workspace_ = false;
};

}  // namespace
}  // namespace samebits::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace samebits::python;
  // torch keeps its operators past the end of the interpreter.
  nb::set_leak_warnings(false);
  module.def("log_words", samebits::log_words, nb::arg("heads"), nb::arg("groups"),
             nb::arg("value_dim"), nb::arg("key_dim"),
             "The int32 columns of a log. `groups` is the number of key heads.");
  nb::class_<Home>(module, "Home").def(nb::init<std::string>());
  nb::enum_<Kind>(module, "Kind")
      .value("Input", Kind::kInput)
      .value("Output", Kind::kOutput)
      .value("Option", Kind::kOption)
      .value("Stream", Kind::kStream)
      .value("Workspace", Kind::kWorkspace);
  nb::class_<Operator>(module, "Operator", nb::dynamic_attr(), nb::is_weak_referenceable())
      .def(nb::init<Home&, std::string, const std::vector<std::string>&, const std::vector<Kind>&,
                    size_t, size_t>(),
           nb::keep_alive<1, 2>())
      .def("__call__", &Operator::run)
      .def("save", &Operator::save);
}
