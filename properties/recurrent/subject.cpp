#include "properties/recurrent/subject.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "numerics/formats.h"
#include "properties/errors.h"

namespace samebits::harness::recurrent {
namespace {

/// The owner, the position and the salt: what a token or a state is, in whichever row it comes up.
using Key = std::tuple<int, int, int>;

Key key_of(const Turn& turn, int offset) { return {turn.request, turn.first + offset, turn.salt}; }

/// A token, a state or a window.
std::span<const uint32_t> piece_at(const Spot& spot, size_t channels) {
  const std::span<const uint32_t> words = words_of(*spot.row, spot.part, spot.save);
  return spot.part == Part::kOut ? words.subspan(spot.element / channels * channels, channels)
                                 : words;
}

/// That is another fault than a changed order of sums, and so another finding.
const char* leak_note(Property property, std::array<uint32_t, 2> words, DType dtype) {
  const auto is_nan = [&](uint32_t word) { return std::isnan(widened(word, dtype)); };
  return property == Property::kAlone && std::ranges::any_of(words, is_nan) ? ": a NaN leaks in"
                                                                            : "";
}

struct Index {
  std::map<Key, Spot> tokens;
  std::multimap<Key, Spot> states;

  Index(const Trace& trace, size_t channels) {
    for (const RowTrace& row : trace.rows) {
      const Turn& turn = row.row.turn;
      if (turn.request < 0) continue;
      for (int token = 0; token < turn.tokens; ++token) {
        tokens[key_of(turn, token)] = {&row, Part::kOut, token * channels};
      }
      for (size_t save = 0; save < row.saves.size(); ++save) {
        for (const Part part : {Part::kState, Part::kWindow})
          states.emplace(key_of(turn, row.row.saves[save].cut), Spot{&row, part, 0, save});
      }
    }
  }
};

}  // namespace

float widened(uint32_t word, DType dtype) {
  if (dtype == DType::kF32) return numerics::float_of(word);
  return dtype == DType::kBF16 ? numerics::BF16::widen(word) : numerics::F16::widen(word);
}

bool differ(uint32_t a, uint32_t b, DType dtype) {
  return a != b && !(std::isnan(widened(a, dtype)) && std::isnan(widened(b, dtype)));
}

std::optional<size_t> first_difference(std::span<const uint32_t> a, std::span<const uint32_t> b,
                                       DType dtype, bool has_signed_zeros) {
  if (std::ranges::equal(a, b)) return {};
  for (size_t index = 0; index < a.size(); ++index) {
    if (!differ(a[index], b[index], dtype)) continue;
    if (has_signed_zeros || widened(a[index], dtype) != widened(b[index], dtype)) return index;
  }
  return {};
}

const Words& words_of(const RowTrace& row, Part part, size_t save) {
  if (part == Part::kOut) return row.out;
  return part == Part::kState ? row.saves[save].state : row.saves[save].window;
}

Subject::Subject(const Spec& spec, Trial& trial)
    : spec_(spec),
      trial_(trial),
      takes_(takes_of(trial.target().contract(), spec.header.op)),
      history_(history_of(spec)) {
  if (const std::string what = lacking(spec, takes_); !what.empty()) {
    throw Unsupported("the target does not take {}", what);
  }
  const bool needs_the_bits = promises(Property::kOracle) || trial.property() == Property::kAgainst;
  if (needs_the_bits && spec.options.numerics == Numerics::kChunked && spec.has_scan() &&
      !is_chunked())
    throw Unsupported("the target does not take the feature chunked");
}

Setup Subject::own_setup() const {
  return {.layout = spec_.layout,
          .longest_row = spec_.serving.longest_row,
          .state_layout = takes_.state_layout,
          .gives_decays = takes_.gates == Gates::kDecay,
          .numerics = takes_.numerics_for(spec_.options)};
}

Setup Subject::setup() const {
  Setup near = own_setup();
  near.layout.far = Far::kNone;
  return near;
}

void Subject::call(Engine& engine, const Call& call) const {
  engine.enqueue(call);
  trial_.wait();
}

Trace Subject::play(Engine& engine, const std::vector<Call>& calls, const Caller& caller,
                    bool with_inputs) const {
  Trace trace = {engine.schedule().owners};
  if (with_inputs) trace.parameters = engine.parameters();
  for (const Call& call : calls) {
    engine.load(call);
    std::vector<RowTrace> rows =
        engine.start_traces(call, first_lines(std::ssize(call.rows)), with_inputs);
    if (caller) {
      caller(engine, call);
    } else {
      this->call(engine, call);
    }
    engine.finish_traces(rows);
    std::ranges::move(rows, std::back_inserter(trace.rows));
  }
  return trace;
}

Trace Subject::run(const History& history, const Setup& setup) const {
  if (history.batches.empty()) return {};
  Engine engine(trial_, spec_, history, setup);
  return play(engine, engine.schedule().calls, {});
}

const Trace& Subject::baseline() {
  if (!baseline_) {
    Engine engine(trial_, spec_, history_, own_setup());
    baseline_ = play(engine, engine.schedule().calls, {}, true);
  }
  return *baseline_;
}

bool Subject::expect_same(const Trace& expected, const Trace& actual, const std::string& kind,
                          const std::string& how) const {
  const size_t channels = spec_.out_channels();
  const Index known(expected, channels);
  // Kernels that make no claim on every bit drop the sign of a zero freely, as in 0 + state.
  const bool has_signed_zeros =
      promises(Property::kOracle) || trial_.property() == Property::kAgainst;
  bool compared = false;
  const auto compare = [&](const Spot& other, Spot spot) {
    const Words& words = words_of(*spot.row, spot.part, spot.save);
    const std::span wanted = piece_at(other, channels);
    if (wanted.empty() || words.empty()) return;
    compared = true;
    const auto found =
        first_difference(wanted, piece_at(spot, channels), dtype_of(spot.part), has_signed_zeros);
    if (!found) return;
    const auto differs = [&](size_t index) {
      if (spot.part != Part::kOut) return differ(wanted[index], words[index], dtype_of(spot.part));
      const auto token =
          known.tokens.find(key_of(spot.row->row.turn, static_cast<int>(index / channels)));
      return token != known.tokens.end() &&
             differ(piece_at(token->second, channels)[index % channels], words[index],
                    dtype_of(spot.part));
    };
    spot.element += *found;
    fail_at(actual, spot,
            {.kind = kind + leak_note(trial_.property(), {wanted[*found], words[spot.element]},
                                      dtype_of(spot.part)),
             .detail = how,
             .expected = shown(wanted[*found], spot.part),
             .picture = picture_at(spot, differs),
             .evidence = trial_.property() == Property::kAgainst
                             ? must_equal(spot, wanted)
                             : Evidence{Evidence::Kind::kSame, region_of(spot), region_of(other)}});
  };
  for (const RowTrace& row : actual.rows) {
    const Turn& turn = row.row.turn;
    for (int token = 0; token < turn.tokens; ++token) {
      const auto found = known.tokens.find(key_of(turn, token));
      if (found != known.tokens.end()) compare(found->second, {&row, Part::kOut, token * channels});
    }
    for (size_t save = 0; save < row.saves.size(); ++save) {
      const auto [first, last] = known.states.equal_range(key_of(turn, row.row.saves[save].cut));
      for (auto found = first; found != last; ++found)
        compare(found->second, {&row, found->second.part, 0, save});
    }
  }
  expect_fillers(actual);
  return compared;
}

void Subject::expect_fillers(const Trace& trace) const {
  if (!spec_.has_batch()) return;
  for (const RowTrace& row : trace.rows) {
    const Turn& turn = row.row.turn;
    if (turn.request >= 0) continue;
    const bool is_bad = turn.defect != Defect::kNone && turn.defect != Defect::kAcceptedCount;
    if (!is_bad && takes_.pad_output == PadOutput::kAny) continue;
    const uint32_t filler = is_bad ? 0x7FFF : 0;
    if (const auto found = first_difference(Words(row.out.size(), filler), row.out,
                                            spec_.geometry.dtype, promises(Property::kOracle))) {
      fail_at(trace, {&row, Part::kOut, *found},
              {.kind = is_bad ? "a row with a bad slot does not output NaN"
                              : "an inactive row does not output zero",
               .expected = shown(filler, Part::kOut),
               .picture = picture_at({&row, Part::kOut, 0},
                                     [&](size_t index) {
                                       return differ(filler, row.out[index], dtype_of(Part::kOut));
                                     }),
               .evidence =
                   must_equal({&row, Part::kOut, *found}, Words(spec_.out_channels(), filler))});
    }
  }
}

DType Subject::dtype_of(Part part) const {
  if (part == Part::kOut) return spec_.geometry.dtype;
  return part == Part::kState ? spec_.geometry.state_dtype : spec_.conv_state_dtype();
}

Region Subject::region_of(const Spot& spot) const {
  const ScheduledRow& row = spot.row->row;
  if (spot.part == Part::kOut) {
    const int64_t token = row.begin + static_cast<int64_t>(spot.element) / spec_.out_channels();
    return {spot.row->origin, "out", {{token, token + 1}}};
  }
  const Home& home = row.saves[spot.save].home;
  const std::string pool = pool_name(spot.part == Part::kWindow, home.in_second_pool);
  if (spot.part == Part::kState)
    return {spot.row->origin,
            pool,
            {{home.slot, home.slot + 1}},
            takes_.state_layout == StateLayout::kKV};
  return {spot.row->origin,
          pool,
          {{home.conv_slot, home.conv_slot + 1},
           {0, spec_.in_channels()},
           {home.conv_offset, home.conv_offset + spec_.geometry.width - 1}}};
}

Evidence Subject::must_equal(const Spot& spot, std::span<const uint32_t> words) const {
  Evidence evidence = {Evidence::Kind::kEquals, region_of(spot)};
  for (const uint32_t word : words) evidence.values.push_back(widened(word, dtype_of(spot.part)));
  return evidence;
}

std::string Subject::shown(uint32_t word, Part part) const {
  const DType dtype = dtype_of(part);
  return fmt::format("{:#0{}x} ({})", word, 2 + 2 * size_of(dtype), widened(word, dtype));
}

Picture Subject::picture_at(const Spot& spot, const std::function<bool(size_t)>& differs) const {
  const size_t elements = words_of(*spot.row, spot.part, spot.save).size();
  const auto with_columns = [&](const char* name, size_t columns) {
    return picture_of(name, elements / columns, columns, differs);
  };
  if (spot.part == Part::kOut)
    return with_columns("the row's output: tokens by channels", spec_.out_channels());
  if (spot.part == Part::kState)
    return with_columns("the state: heads and V by K", spec_.geometry.key_dim);
  return with_columns("the conv window: channels by columns", spec_.geometry.width - 1);
}

std::string Subject::name_of(const Spot& spot) const {
  const Geometry& geometry = spec_.geometry;
  const ScheduledRow& row = spot.row->row;
  const std::string of_row =
      fmt::format("of a {} row of {}", harness::name_of(row.turn.kind), row.turn.tokens);
  if (spot.part == Part::kOut) {
    const size_t token = spot.element / spec_.out_channels();
    return fmt::format("out[{}, {}], at token {} {}", row.begin + token,
                       spot.element % spec_.out_channels(), token, of_row);
  }
  const auto& [cut, home, is_kept] = row.saves[spot.save];
  const char* pool = home.in_second_pool ? "snapshots" : "state";
  if (spot.part == Part::kWindow) {
    const size_t history = geometry.width - 1;
    return fmt::format("conv_{}[{}, {}, {}], after {} tokens {}", pool, home.conv_slot,
                       spot.element / history, home.conv_offset + spot.element % history, cut,
                       of_row);
  }
  const size_t line = spot.element / geometry.key_dim;
  return fmt::format("{}[{}, {}, {}, {}], after {} tokens {}", pool, home.slot,
                     line / geometry.value_dim, line % geometry.value_dim,
                     spot.element % geometry.key_dim, cut, of_row);
}

void Subject::fail_at(const Trace& trace, const Spot& spot, Failure failure) const {
  const int owner = spot.row->row.turn.request;
  if (owner >= 0) failure.request = trace.owners[owner].request;
  failure.step = spot.row->step;
  failure.element = name_of(spot);
  failure.actual = shown(words_of(*spot.row, spot.part, spot.save)[spot.element], spot.part);
  failure.kernel = spot.row->kernel;
  trial_.fail(std::move(failure));
}

}  // namespace samebits::harness::recurrent
