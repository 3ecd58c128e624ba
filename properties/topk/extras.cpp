#include "properties/topk/extras.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "properties/topk/patterns.h"

namespace samebits::harness::topk {
namespace {

/// These arrays have other sizes than those that the views were made for.
View near(View view) {
  view.row_gap %= 4096;
  return view;
}

}  // namespace

/// The prior starts as zeros, as in TensorRT-LLM.
ExtrasModel::ExtrasModel(const Spec& spec)
    : spec_(spec), prior_(static_cast<size_t>(spec.extras.slots) * spec.geometry.k) {}

void ExtrasModel::find_requests(const Batch& batch) {
  requests_.clear();
  row_requests_.clear();
  offsets_.clear();
  std::map<std::pair<int, uint32_t>, int> seen;
  for (const Row& row : batch.rows) {
    if (row.token == 0 || requests_.empty())
      requests_.emplace_back(row.request, row.seed, seen[{row.request, row.seed}]++);
    row_requests_.push_back(static_cast<int32_t>(requests_.size()) - 1);
    const uint32_t word = random_words({row.seed, 0}, row.token, 5).v[0];
    offsets_.push_back(spec_.extras.offsets ? static_cast<int32_t>(word >> 2) : 0);
  }
}

/// A request that finds none free goes without.
void ExtrasModel::deal_slots() {
  const std::set<Identity> present(requests_.begin(), requests_.end());
  std::erase_if(held_, [&](const auto& entry) { return !present.contains(entry.first); });
  auto free = std::views::iota(0, spec_.extras.slots) | std::ranges::to<std::set>();
  for (const int slot : held_ | std::views::values) free.erase(slot);
  slots_.clear();
  for (const Identity& request : requests_) {
    if (!held_.contains(request) && !free.empty())
      held_[request] = free.extract(std::prev(free.end())).value();
    slots_.push_back(held_.contains(request) ? held_[request] : -1);
  }
}

/// With `missing_pages`, some entries are negative and the table is too short.
void ExtrasModel::make_page_table() {
  const Extras& extras = spec_.extras;
  pages_ = spec_.geometry.width / extras.page_size + 1;
  if (extras.missing_pages) pages_ -= pages_ / 4;
  page_table_.clear();
  for (const auto& [request, seed, repeat] : requests_) {
    for (int page = 0; page < pages_; ++page) {
      const uint32_t word = random_words({seed, static_cast<uint32_t>(request)}, page, 6).v[0];
      const auto entry = static_cast<int32_t>(word >> 12);
      page_table_.push_back(extras.missing_pages && word % 8 == 0 ? -1 - entry % 3 : entry);
    }
  }
}

void ExtrasModel::join(const Batch& batch, Call& call) {
  const Extras& extras = spec_.extras;
  const Layout& layout = spec_.layout;
  const int k = spec_.geometry.k;
  const auto poisoned = [&](Buffer& buffer) -> Buffer& {
    buffer.poison(static_cast<uint8_t>(call.poison_word()));
    return buffer;
  };
  const auto add_list = [&](const char* name, const Indices& list, int more_stride) {
    // A stride of its own, so that a kernel which takes another's shows.
    View view = near(layout.lengths);
    if (view.column_stride > 1) view.column_stride += more_stride;
    poisoned(call.add_vector(name, std::ssize(list), view)).write(list);
  };
  const auto add_table = [&](const char* name, DLDataType dtype, int64_t rows, int64_t columns,
                             const View& view) -> Buffer& {
    return poisoned(call.add_matrix(name, dtype, rows, columns, near(view)));
  };

  find_requests(batch);
  if (std::ssize(requests_) < batch.size() && !spec_.is_decode())
    add_list("row_requests", row_requests_, 2);
  if (extras.offsets) add_list("offsets", offsets_, 3);
  if (extras.indices) add_table("indices", kInt32, batch.size(), k, layout.hints);
  if (extras.values)
    add_table("values", dlpack_type(spec_.geometry.dtype), batch.size(), k, layout.maxima);
  if (extras.page_size > 0) {
    make_page_table();
    add_table("page_table", kInt32, std::ssize(requests_), pages_, layout.hints).write(page_table_);
    call.set_option("page_size", extras.page_size);
    call.set_option("page_stride", extras.page_stride);
  }
  if (extras.slots > 0) {
    deal_slots();
    add_list("slots", slots_, 4);
    add_table("prior", kInt32, extras.slots, k, layout.logits).write(prior_);
  }
}

Indices ExtrasModel::mapped(const Indices& winners) const {
  const Extras& extras = spec_.extras;
  const int64_t stride = extras.page_stride > 0 ? extras.page_stride : extras.page_size;
  Indices out(winners.size(), -1);
  for (size_t element = 0; element < winners.size(); ++element) {
    const size_t row = element / spec_.geometry.k;
    int64_t place = winners[element];
    if (place >= 0 && extras.page_size > 0) {
      const int64_t page = place / extras.page_size;
      const int64_t entry = page < pages_ ? page_table_[row_requests_[row] * pages_ + page] : -1;
      place = entry < 0 ? -1 : entry * stride + place % extras.page_size;
    }
    if (place >= 0) out[element] = static_cast<int32_t>(place + offsets_[row]);
  }
  return out;
}

/// A request's later rows replace its earlier ones.
void ExtrasModel::record(const Indices& winners) {
  const int64_t k = spec_.geometry.k;
  for (int64_t row = 0; row < std::ssize(row_requests_) && !slots_.empty(); ++row) {
    const int slot = slots_[row_requests_[row]];
    if (slot >= 0) std::copy_n(winners.begin() + row * k, k, prior_.begin() + slot * k);
  }
}

}  // namespace samebits::harness::topk
