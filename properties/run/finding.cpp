#include "properties/run/finding.h"

#include <fmt/core.h>

#include <boost/crc.hpp>
#include <utility>

#include "properties/format/files.h"

namespace samebits::harness {

namespace fs = std::filesystem;

Signature signature_of(const Case& subject, const Failure& failure) {
  return {subject.header().op, failure.property, failure.kind};
}

void describe(Fields& fields, Signature& signature) {
  fields.required("operator", signature.op);
  fields.required("property", signature.property);
  fields.required("kind", signature.kind);
}

uint32_t digest_of(std::string_view text) {
  boost::crc_32_type digest;
  digest.process_bytes(text.data(), text.size());
  return digest.checksum();
}

Finding save_finding(const Case& subject, const Failure& failure, const fs::path& out) {
  Header header = subject.header();
  header.note = fmt::format("{}: {}", name_of(failure.property), failure.kind);
  header.properties = {failure.property};
  if (failure.met_in != failure.property) header.properties.push_back(failure.met_in);
  const CasePtr narrowed = subject.with_header(header);

  const fs::path file = out / fmt::format("{}-{}-{:08x}.json", header.op, name_of(failure.property),
                                          digest_of(narrowed->json()));
  narrowed->save(file);
  return {failure, narrowed, file};
}

void discard(const Finding& finding) {
  fs::remove(finding.file);
  fs::remove(tensors_beside(finding.file));
}

InFlight::InFlight(fs::path file, const Case& subject) : file_(std::move(file)) {
  replace_file(file_, subject.json(), false);
}

InFlight::~InFlight() {
  std::error_code ignored;
  fs::remove(file_, ignored);
}

}  // namespace samebits::harness
