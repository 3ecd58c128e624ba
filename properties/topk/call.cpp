#include "properties/topk/call.h"

#include <algorithm>
#include <vector>

namespace samebits::harness::topk {
namespace {

int32_t saturated(int64_t value) {
  return static_cast<int32_t>(std::clamp<int64_t>(value, INT32_MIN, INT32_MAX));
}

}  // namespace

Call::Call(Trial& trial, const Spec& spec, Answers& answers, const Setup& setup, const Batch& batch)
    : space_(trial.space()), spec_(spec), answers_(answers), setup_(setup) {
  const Geometry& geometry = spec.geometry;
  const Layout& layout = setup.layout;
  arguments_.op = spec.header.op;
  arguments_.options["engine"] = std::string(name_of(setup.options.engine));
  arguments_.options["longest_row"] = setup.options.longest_row;
  add_matrix("logits", dlpack_type(geometry.dtype), batch.size(), geometry.width, layout.logits);
  add_matrix("out", kInt32, batch.size(), geometry.k, layout.out);
  if (spec.is_decode()) {
    arguments_.options["next_n"] = batch.next_n;
    arguments_.options["compress_ratio"] = geometry.compress_ratio;
    add_vector("seq_lens", setup.options.per_row_lengths ? batch.size() : batch.groups(),
               layout.lengths);
    if (setup.pass_hints) add_matrix("hints", kInt32, batch.groups(), geometry.k, layout.hints);
    if (setup.options.maxima != Maxima::kNone) {
      add_matrix("block_maxima", dlpack_type(DType::kF32), batch.size(),
                 geometry.width / kTopkBlock + 1, layout.maxima);
    }
  } else {
    // A stride of its own, so that a kernel which takes one for both shows.
    View starts = layout.lengths;
    if (starts.column_stride > 1) ++starts.column_stride;
    add_vector("row_starts", batch.size(), starts);
    add_vector("row_ends", batch.size(), layout.lengths);
  }

  if (const auto plan = trial.plan(arguments_); plan && plan->workspace_bytes > 0) {
    const auto words = static_cast<int64_t>((plan->workspace_bytes + 3) / 4);
    Buffer& workspace = buffers_.try_emplace("workspace", space_, kInt32, 1, words).first->second;
    workspace.poison(setup.poison);
    arguments_.workspace = {workspace.matrix().data, plan->workspace_bytes};
  }
  load(batch);
}

Buffer& Call::add_matrix(const std::string& name, DLDataType dtype, int64_t rows, int64_t columns,
                         const View& view) {
  Buffer& buffer = buffers_.try_emplace(name, space_, dtype, rows, columns, view).first->second;
  arguments_.tensors[name] = buffer.matrix();
  return buffer;
}

Buffer& Call::add_vector(const std::string& name, int64_t size, const View& view) {
  Buffer& buffer = add_matrix(name, kInt32, 1, size, view);
  arguments_.tensors[name] = buffer.vector();
  return buffer;
}

void Call::load(const Batch& batch) {
  space_.together([&] {
    for (auto& [name, buffer] : buffers_) {
      if (name != "workspace") buffer.poison(setup_.poison);
    }
  });
  answers_.scores().fill(batch, arguments_.tensors.at("logits"));
  const bool has_hints = buffers_.contains("hints");
  const Indices hints = has_hints ? answers_.hints(batch, setup_.hints) : Indices{};
  space_.together([&] {
    write_lengths(batch);
    if (has_hints) buffers_.at("hints").write(hints);
  });
  if (const auto maxima = buffers_.find("block_maxima"); maxima != buffers_.end()) {
    const int64_t columns = maxima->second.matrix().shape[1];
    maxima->second.write(answers_.maxima(batch, setup_.options.maxima, columns, poison_word()));
  }
}

void Call::write_lengths(const Batch& batch) {
  const int step = setup_.options.per_row_lengths ? 1 : batch.next_n;
  std::vector<int32_t> starts;
  std::vector<int32_t> ends;
  for (int row = step - 1; row < batch.size(); row += step) {
    starts.push_back(batch.rows[row].start);
    ends.push_back(saturated(batch.rows[row].start + batch.rows[row].context));
  }
  buffers_.at(spec_.is_decode() ? "seq_lens" : "row_ends").write(ends);
  if (!spec_.is_decode()) buffers_.at("row_starts").write(starts);
}

Buffer Call::spare_output() const {
  const auto& shape = arguments_.tensors.at("out").shape;
  Buffer spare(space_, kInt32, shape[0], shape[1], setup_.layout.out);
  spare.poison(setup_.poison);
  return spare;
}

void Call::undo_writes(const std::vector<std::string>& names) {
  for (auto& [name, buffer] : buffers_) {
    if (!contains(names, name)) continue;
    const auto& shape = buffer.matrix().shape;
    buffer.write(Indices(shape[0] * shape[1], poison_word()));
  }
}

}  // namespace samebits::harness::topk
