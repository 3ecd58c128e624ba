#include "properties/recurrent/mistakes.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

namespace samebits::harness::recurrent {
namespace {

using oracle::Layer;
using oracle::Row;
using Outcome = oracle::Outcome<double>;

/// A mistake explains a result if it leaves no more error than bf16 arithmetic would, and only a
/// small part of what there was.
constexpr double kExplained = 0.02;
constexpr double kSmallPart = 0.25;
/// Beyond this many steps of a state's elements, a dozen more runs of the reference take too long.
constexpr size_t kMostWork = size_t{1} << 26;

struct Mistake {
  const char* text;
  std::function<void(Layer&, Row&)> change;
  bool transposes = false;
};

template <class Real>
std::vector<Real> transposed(const std::vector<Real>& state, size_t rows, size_t columns) {
  std::vector<Real> result(state.size());
  for (size_t index = 0; index < state.size(); ++index) {
    const size_t within = index % (rows * columns);
    result[index - within + within % columns * rows + within / columns] = state[index];
  }
  return result;
}

void change_all(std::vector<float>& values, const std::function<double(double)>& change) {
  for (float& value : values) value = static_cast<float>(change(value));
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

/// Gives GDN's decay in the log form, and leaves b as it is.
void prepare_decay(Layer& layer, Row& row) {
  for (size_t index = 0; index < row.a.size(); ++index) {
    const size_t head = index % layer.heads;
    const float biased = row.a[index] + (layer.dt_bias.empty() ? 0 : layer.dt_bias[head]);
    row.a[index] = -std::exp(layer.rate[head]) * std::log1p(std::exp(biased));
  }
  layer.rate.clear();
}

/// Gives each head a group of its own, as a kernel sees them that takes group h % groups.
void tile_groups(Layer& layer, Row& row) {
  const auto size = static_cast<ptrdiff_t>(layer.groups * layer.key_dim);
  for (std::vector<float>* vectors : {&row.query, &row.key}) {
    std::vector<float> tiled;
    for (auto token = vectors->begin(); token != vectors->end(); token += size) {
      for (size_t copy = 0; copy < layer.heads / layer.groups; ++copy)
        tiled.insert(tiled.end(), token, token + size);
    }
    *vectors = tiled;
  }
  layer.groups = layer.heads;
}

std::vector<Mistake> gdn_gate_mistakes(const Layer& given) {
  if (!given.rate.empty()) {
    return {
        {R"(the kernel takes a log decay and beta, but is given raw gates: set "gates": "prepared")",
         [](Layer& layer, Row&) { layer.rate.clear(); }},
        {R"(the kernel takes a decay and beta, but is given raw gates: set "gates": "decay")",
         [](Layer& layer, Row&) {
           layer.rate.clear();
           layer.takes_decays = true;
         }},
        {"the gate b is used without its sigmoid", prepare_decay},
        {"the gate's log decay is used as the decay, without its exp", [](Layer& layer, Row& row) {
           prepare_decay(layer, row);
           change_all(row.b, sigmoid);
           layer.takes_decays = true;
         }}};
  }
  return {
      {given.takes_decays
           ? R"(the kernel's gate is the log of the decay, but it is given the decay: set "gates": "prepared")"
           : R"(the kernel's gate is the decay, but it is given its log: set "gates": "decay")",
       [](Layer& layer, Row&) { layer.takes_decays = !layer.takes_decays; }},
      {"the gate b is beta already, but gets a sigmoid",
       [](Layer&, Row& row) { change_all(row.b, sigmoid); }}};
}

std::vector<Mistake> gdn_mistakes(const Layer& given) {
  std::vector<Mistake> mistakes = gdn_gate_mistakes(given);
  mistakes.insert(
      mistakes.end(),
      {{"the scale of q is missing: it is 1 / sqrt(K) unless a call gives another",
        [](Layer& layer, Row&) { layer.scale = 1; }},
       {"the scale of q is applied twice",
        [](Layer& layer, Row&) { layer.scale = 1.0F / static_cast<float>(layer.key_dim); }},
       {given.l2_norm ? R"(q and k get no L2 norm: add it, or set "options": {"l2_norm": false})"
                      : "q and k get an L2 norm, which the call does not ask for",
        [](Layer& layer, Row&) { layer.l2_norm = !layer.l2_norm; }}});
  return mistakes;
}

std::vector<Mistake> mamba2_mistakes(const Layer& given) {
  return {
      {given.softplus ? R"(the gate dt gets no softplus: add it, or set "gates": "prepared")"
                      : "the gate dt is a step already, but gets a softplus",
       [](Layer& layer, Row&) { layer.softplus = !layer.softplus; }},
      {R"(the kernel takes a finished step, but is given the raw gate dt: set "gates": "prepared")",
       [](Layer& layer, Row&) {
         layer.softplus = false;
         layer.dt_bias.clear();
       }},
      {"the gate's a is -exp(A_log) already, but is taken for A_log",
       [](Layer& layer, Row&) { change_all(layer.rate, [](double a) { return -std::exp(a); }); }},
      {"the skip term d * x is missing", [](Layer& layer, Row&) { layer.d.clear(); }}};
}

std::vector<Mistake> mistakes_for(const Layer& given) {
  if (given.rule == oracle::Rule::kNone) return {};
  std::vector<Mistake> mistakes =
      given.rule == oracle::Rule::kGdn ? gdn_mistakes(given) : mamba2_mistakes(given);
  mistakes.insert(
      mistakes.end(),
      {{R"(the state is transposed: "state_layout" must say whether the kernel's is "vk" or "kv")",
        [](Layer& layer, Row& row) {
          row.state = transposed(row.state, layer.key_dim, layer.value_dim);
        },
        true},
       {"dt_bias is left out of the gate", [](Layer& layer, Row&) { layer.dt_bias.clear(); }},
       {"the initial state is ignored", [](Layer&, Row& row) { row.state.clear(); }}});
  if (given.width == 0)
    mistakes.push_back(
        {"head h takes group h % groups, and not h / (heads / groups)", tile_groups});
  return mistakes;
}

/// The larger of the output's and the states' relative errors.
double error_of(const Outcome& actual, const Outcome& expected) {
  const auto relative = [](const std::vector<double>& got, const std::vector<double>& wanted) {
    double error = 0;
    double size = 1e-50;
    for (size_t index = 0; index < got.size(); ++index) {
      error += std::pow(got[index] - wanted[index], 2);
      size += std::pow(wanted[index], 2);
    }
    return std::isfinite(error / size) ? std::sqrt(error / size) : INFINITY;
  };
  double worst = relative(actual.out, expected.out);
  for (size_t cut = 0; cut < expected.states.size(); ++cut)
    worst = std::max(worst, relative(actual.states[cut], expected.states[cut]));
  return worst;
}

}  // namespace

std::string likely_mistake(const Layer& layer, const Row& row, const Outcome& actual) {
  if (row.tokens * layer.heads * layer.value_dim * layer.key_dim > kMostWork) return "";
  double least = std::min(kExplained, kSmallPart * error_of(actual, oracle::reference(layer, row)));
  std::string likeliest;
  for (const Mistake& mistake : mistakes_for(layer)) {
    Layer changed_layer = layer;
    Row changed_row = row;
    mistake.change(changed_layer, changed_row);
    Outcome outcome = oracle::reference(changed_layer, changed_row);
    for (std::vector<double>& state : outcome.states) {
      if (mistake.transposes) state = transposed(state, layer.value_dim, layer.key_dim);
    }
    if (const double error = error_of(actual, outcome); error < least) {
      least = error;
      likeliest = mistake.text;
    }
  }
  return likeliest;
}

}  // namespace samebits::harness::recurrent
