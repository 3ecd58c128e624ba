#include "fuzz/charts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace samebits::fuzz {
namespace {

constexpr double kLeft = 56;
constexpr double kTop = 10;
constexpr double kWidth = 230;
constexpr double kHeight = 120;

std::string number(double value) { return fmt::format("{:.1f}", value); }

/// The next of 1, 2, 4, 6, 8 and 10 times a power of ten.
double round_top(double value) {
  const double unit = std::pow(10.0, std::floor(std::log10(std::max(value, 10.0))));
  return value <= unit ? unit : 2 * unit * std::ceil(value / unit / 2);
}

void add_label(Node chart, double x, double y, const std::string& text, const char* anchor) {
  add(chart, "text", text, {{"x", number(x)}, {"y", number(y)}, {"text-anchor", anchor}});
}

}  // namespace

std::string duration_text(double seconds) {
  if (seconds < 120) return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 1 : 0);
  return seconds < 7200 ? fmt::format("{:.0f} min", seconds / 60)
                        : fmt::format("{:.1f} h", seconds / 3600);
}

void add_picture(Node parent, const Picture& picture, std::string_view when) {
  if (picture.lines.empty()) return;
  const Node figure = add(parent, "figure");
  const size_t lines = picture.lines.size();
  const Node image = add(figure, "svg", "",
                         {{"class", "picture"},
                          {"role", "img"},
                          {"aria-label", picture.name},
                          {"viewBox", fmt::format("0 0 {} {}", picture.lines[0].size(), lines)},
                          {"height", std::to_string(std::clamp<size_t>(16 * lines, 32, 160))},
                          {"preserveAspectRatio", "none"}});
  for (size_t line = 0; line < lines; ++line) {
    const std::string& digits = picture.lines[line];
    for (size_t from = 0; from < digits.size();) {
      const size_t to = std::min(digits.find_first_not_of(digits[from], from), digits.size());
      if (digits[from] != '0') {
        add(image, "rect", "",
            {{"x", std::to_string(from)},
             {"y", std::to_string(line)},
             {"width", std::to_string(to - from)},
             {"height", "1"},
             {"opacity", number(0.4 + 0.6 * (digits[from] - '0') / 9)}});
      }
      from = to;
    }
  }
  add(figure, "figcaption",
      fmt::format("{}, {} of {} × {} elements differ, in red ({}).", when, picture.differing,
                  picture.rows, picture.columns, picture.name));
}

void add_timeline(Node parent, const std::string& title, const std::vector<const Record*>& records,
                  const std::function<double(const Sample&)>& value_of) {
  double end = 1;
  double top = 0;
  for (const Record* record : records) {
    for (const Sample& sample : record->timeline) {
      end = std::max(end, sample.seconds);
      top = std::max(top, value_of(sample));
    }
  }
  top = round_top(top);
  const Node figure = add(parent, "figure");
  add(figure, "figcaption", title);
  const Node chart =
      add(figure, "svg", "",
          {{"class", "chart"}, {"role", "img"}, {"aria-label", title}, {"viewBox", "0 0 300 150"}});
  for (const double share : {0.0, 0.5, 1.0}) {
    const double y = kTop + kHeight * (1 - share);
    add(chart, "path", "", {{"d", fmt::format("M{} {}h{}", kLeft, y, kWidth)}});
    add_label(chart, kLeft - 6, y + 4, fmt::format("{:.0f}", top * share), "end");
  }
  add_label(chart, kLeft, kTop + kHeight + 16, "0", "start");
  add_label(chart, kLeft + kWidth, kTop + kHeight + 16, duration_text(end), "end");
  for (const Record* record : records) {
    std::string points;
    for (const Sample& sample : record->timeline) {
      points += fmt::format("{:.1f},{:.1f} ", kLeft + kWidth * sample.seconds / end,
                            kTop + kHeight * (1 - value_of(sample) / top));
    }
    add(add(chart, "polyline", "", {{"points", points}}), "title",
        fmt::format("shard {}/{}", record->shard.index, record->shard.count));
  }
}

}  // namespace samebits::fuzz
