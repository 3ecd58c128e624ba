#include "properties/run/known.h"

#include <fmt/format.h>

#include <algorithm>

#include "properties/errors.h"
#include "properties/format/files.h"
#include "properties/run/minimize.h"

namespace samebits::harness {
namespace {

namespace fs = std::filesystem;

struct KnownFile {
  std::vector<Known> known;
};

void describe(Fields& fields, KnownFile& file) { fields.required("known", file.known); }

}  // namespace

void describe(Fields& fields, Known& known) {
  describe(fields, known.signature);
  fields.required("link", known.link);
  fields.required("case", known.file);
  fields.optional("target", known.target);
  fields.optional("flaky", known.is_flaky);
  if (fields.reading() && !known.link.starts_with("https://") &&
      !known.link.starts_with("http://")) {
    fields.fail("link", fmt::format("is {:?}; allowed: an http or https address",
                                    known.link.substr(0, 40)));
  }
}

std::vector<Known> load_known(const fs::path& path) {
  std::vector<Known> entries =
      from_json<KnownFile>(read_file(path, kMaxCaseBytes), path.string()).known;
  for (size_t index = 0; index < entries.size(); ++index) {
    Known& known = entries[index];
    known.file = path.parent_path() / known.file;
    known.subject = load_case(known.file);
    if (known.subject->header().op == known.signature.op) continue;
    throw InputError("{}: known[{}].operator is {:?}, but its case is of {}", path.string(), index,
                     known.signature.op.substr(0, 40), known.subject->header().op);
  }
  return entries;
}

std::vector<Known> known_for(std::vector<Known> known, const std::string& target) {
  std::erase_if(known, [&](const Known& entry) {
    return !entry.target.empty() &&
           fs::path(entry.target).filename() != fs::path(target).filename();
  });
  return known;
}

std::string link_for(const std::vector<Known>& known, const Signature& signature) {
  const auto found = std::ranges::find(known, signature, &Known::signature);
  return found == known.end() ? "" : found->link;
}

std::vector<Known> fixed_among(const std::vector<Known>& known, Worker& worker,
                               const std::vector<std::string>& ops,
                               const std::vector<Property>& properties) {
  std::vector<Known> fixed;
  for (const Known& entry : known) {
    const bool is_chosen = (ops.empty() || contains(ops, entry.signature.op)) &&
                           (properties.empty() || contains(properties, entry.signature.property));
    if (is_chosen && !entry.is_flaky &&
        passes_now(worker, *entry.subject, entry.signature.property))
      fixed.push_back(entry);
  }
  return fixed;
}

}  // namespace samebits::harness
