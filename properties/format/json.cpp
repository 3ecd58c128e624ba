#include "properties/format/json.h"

#include <algorithm>
#include <set>
#include <vector>

#include "properties/errors.h"

namespace samebits::harness {
namespace {

constexpr size_t kMaxDepth = 16;
constexpr size_t kLineWidth = 100;

/// Goes through the text before a tree is built from it. The tree would keep only one of two equal
/// keys, and takes time quadratic in an object's size.
class Screen final : public nlohmann::json_sax<Json> {
 public:
  Screen(const std::string& source, size_t max_keys) : source_(source), max_keys_(max_keys) {}

  bool start_object(size_t /*size*/) override { return descend(); }
  bool start_array(size_t /*size*/) override { return descend(); }
  bool end_object() override { return ascend(); }
  bool end_array() override { return ascend(); }

  bool key(std::string& name) override {
    last_key_ = one_line(name.substr(0, 40));
    if (!keys_.back().insert(name).second)
      throw InputError("{}: {} appears twice", source_, last_key_);
    if (keys_.back().size() > max_keys_) {
      throw InputError("{}: an object has more than {} fields", source_, max_keys_);
    }
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    std::string_view what = error.what();
    what.remove_prefix(what.find("] ") + 2);  // The library's own error number.
    const std::string where = last_key_.empty() ? "" : " after field " + last_key_;
    throw InputError("{}: not valid UTF-8 JSON{}: {}", source_, where,
                     // What follows would repeat the file's own bytes.
                     what.substr(0, std::min<size_t>(what.find("; last read"), 200)));
  }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(int64_t /*value*/) override { return true; }
  bool number_unsigned(uint64_t /*value*/) override { return true; }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return true; }
  bool string(std::string& /*value*/) override { return true; }
  bool binary(Json::binary_t& /*value*/) override { return true; }

 private:
  bool descend() {
    if (keys_.size() == kMaxDepth) {
      throw InputError("{}: nested more than {} levels deep", source_, kMaxDepth);
    }
    keys_.emplace_back();
    return true;
  }
  bool ascend() {
    keys_.pop_back();
    return true;
  }

  const std::string& source_;
  size_t max_keys_;
  std::vector<std::set<std::string>> keys_;
  std::string last_key_;
};

/// Lays out `json`, given a column to start in, or on one line if `margin` is npos.
std::string lay_out(const Json& json, size_t margin, size_t column) {
  constexpr size_t kFlat = std::string::npos;
  if (!json.is_structured()) return one_line(json);
  if (margin != kFlat) {
    std::string flat = lay_out(json, kFlat, 0);
    const bool is_numbers = json.is_array() && !json.empty() && json[0].is_number();
    if (margin > 0 && (column + flat.size() < kLineWidth || is_numbers)) return flat;
  }
  const size_t inner = margin == kFlat ? kFlat : margin + 2;
  const std::string lead = margin == kFlat ? "" : "\n" + std::string(inner, ' ');
  std::string text = json.is_object() ? "{" : "[";
  for (const auto& [key, value] : json.items()) {
    if (text.size() > 1) text += margin == kFlat ? ", " : ",";
    const std::string label = lead + (json.is_object() ? one_line(key) + ": " : "");
    text += label + lay_out(value, inner, label.size());
  }
  if (margin != kFlat) text += "\n" + std::string(margin, ' ');
  return text + (json.is_object() ? "}" : "]");
}

}  // namespace

Json parse_json(std::string_view text, const std::string& source, size_t max_keys) {
  Screen screen(source, max_keys);
  Json::sax_parse(text, &screen);
  return Json::parse(text);
}

std::string one_line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string indented(const Json& json) { return lay_out(json, 0, 0) + "\n"; }

}  // namespace samebits::harness
