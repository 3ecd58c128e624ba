#include "properties/builtin/topk_edges.h"

#include <map>
#include <set>
#include <tuple>
#include <utility>

namespace samebits::harness::builtin {
namespace {

using topk::Edge;

class EdgeSearch {
 public:
  explicit EdgeSearch(topk::Takes& takes) : takes_(takes) {}

  void run(const NamedDevice& named) {
    named_ = named;
    cheapest_.clear();
    for (const int k : {1, 512, 2048, kTopkMaxK}) {
      for (int rows = 1; rows <= 4096; rows *= 4) {
        bisect({named_.profile, k, rows, 1}, &Edge::length, kTopkMaxWidth);
      }
      for (int length = 1024; length <= kTopkMaxWidth; length *= 2) {
        bisect({named_.profile, k, 1, length}, &Edge::rows, 4096);
      }
      // The kernel itself branches at these two lengths.
      for (const int length : {k, plan_at({"", k, 1, 1}).whole_row_limit}) {
        add({named_.profile, k, 1, length});
        add({named_.profile, k, 1, length + 1});
      }
    }
    for (const auto& [change, sides] : cheapest_) {
      add(sides.first);
      add(sides.second);
    }
  }

 private:
  using Choice = std::tuple<int, int, int, bool, bool>;

  [[nodiscard]] TopkPlan plan_at(const Edge& shape) const {
    return plan(named_.device, {shape.rows, shape.length, shape.k}, {});
  }

  [[nodiscard]] Choice choice_at(const Edge& shape) const {
    const TopkPlan planned = plan_at(shape);
    return {planned.threads, planned.cluster, planned.depth, planned.sorts_rows, planned.fallback};
  }

  /// Finds the changes along one axis, from `low` up to `last`. Of the shapes at which the same
  /// change happens, the smallest is kept.
  void bisect(const Edge& low, int Edge::* axis, int last) {
    Edge high = low;
    high.*axis = last;
    if (choice_at(low) == choice_at(high)) return;
    if (last - low.*axis == 1) {
      const auto size = [](const Edge& edge) { return int64_t{edge.rows} * edge.length; };
      auto& sides =
          cheapest_.try_emplace({axis == &Edge::rows, choice_at(low), choice_at(high)}, low, high)
              .first->second;
      if (size(high) <= size(sides.second)) sides = {low, high};
      return;
    }
    Edge middle = low;
    middle.*axis = (low.*axis + last) / 2;
    bisect(low, axis, middle.*axis);
    bisect(middle, axis, last);
  }

  /// A shape that an earlier device runs in the same way adds nothing.
  void add(const Edge& edge) {
    if (added_.emplace(edge.k, edge.rows, edge.length, choice_at(edge)).second)
      takes_.edges.push_back(edge);
    const int capacity = plan_at(edge).capacity;
    if (!contains(takes_.capacities, capacity)) takes_.capacities.push_back(capacity);
  }

  topk::Takes& takes_;
  NamedDevice named_;
  std::map<std::tuple<bool, Choice, Choice>, std::pair<Edge, Edge>> cheapest_;
  std::set<std::tuple<int, int, int, Choice>> added_;
};

}  // namespace

void add_topk_edges(std::span<const NamedDevice> devices, topk::Takes& takes) {
  EdgeSearch search(takes);
  for (const NamedDevice& named : devices) search.run(named);
}

}  // namespace samebits::harness::builtin
