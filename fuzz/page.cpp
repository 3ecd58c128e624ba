#include "fuzz/page.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "fuzz/charts.h"
#include "properties/format/json.h"

namespace samebits::fuzz {
namespace {

// It has no < > or &, which would be escaped.
constexpr const char* kStyle = R"(
:root { color-scheme: light dark; --faint: #8883; --dim: #777; --bad: #d1342f; --good: #1d8a4a; --line: #2f6fde }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.5rem; margin: 0 } h2 { margin-top: 2.2rem; border-bottom: 1px solid var(--faint) }
h3 { font-size: 1.05rem; margin: 1.4rem 0 .5rem } .bad { color: var(--bad) } .good { color: var(--good) }
article { border: 1px solid var(--faint); border-left: 4px solid var(--dim); border-radius: 4px; padding: 0 1rem 1rem; margin: 1rem 0 }
article.new { border-left-color: var(--bad) } article.fixed { border-left-color: var(--good) } article h3 { margin-top: .8rem }
dl { display: grid; grid-template-columns: 7.5rem minmax(0, 1fr); gap: .1rem .8rem; margin: 0 } dd { margin: 0; white-space: pre-wrap }
dt, figcaption, th, summary, .dim { color: var(--dim) } summary { cursor: pointer; margin-top: .4rem }
code, pre { font: 13px/1.5 ui-monospace, monospace } pre { white-space: pre-wrap; background: var(--faint); padding: .6rem; margin: .3rem 0 }
figure { margin: .8rem 0 0 } figcaption { font-size: 13px }
.picture { display: block; width: min(100%, 32rem); background: var(--faint); fill: var(--bad); shape-rendering: crispEdges }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(16rem, 1fr)); gap: 1rem }
.chart { font-size: 11px; fill: var(--dim) } .chart path { stroke: var(--faint) }
.chart polyline { fill: none; stroke: var(--line); stroke-width: 1.5; opacity: .75 }
table { border-collapse: collapse; width: 100% } th { font-weight: normal } .wide { overflow-x: auto }
th, td { text-align: left; vertical-align: top; padding: .15rem .8rem .15rem 0; border-bottom: 1px solid var(--faint); overflow-wrap: normal }
.bar { height: .7rem; margin-top: .4rem; background: var(--line) } .times td:last-child { width: 35% }
)";

void add_fact(Node list, const char* name, const std::string& value, const char* tag = "span") {
  if (value.empty()) return;
  add(list, "dt", name);
  add(add(list, "dd"), tag, value);
}

/// Known findings are refused unless their links are http or https.
void add_link(Node list, const std::string& link) {
  if (link.empty()) return;
  add(list, "dt", "Known as");
  add(add(list, "dd"), "a", link, {{"href", link}});
}

void add_folded(Node parent, const char* title, const std::string& json) {
  const Node details = add(parent, "details");
  add(details, "summary", title);
  add(details, "pre", indented(Json::parse(json)));
}

Node add_card(Node parent, const char* state, const std::string& target,
              const Signature& signature) {
  const Node card = add(parent, "article", "", {{"class", state}});
  add(card, "h3",
      fmt::format("{}, {}: {}", signature.op, name_of(signature.property), signature.kind));
  add_fact(add(card, "dl"), "Target", target);
  return card;
}

void add_finding(Node parent, const char* state, const std::string& target,
                 const Finding& finding) {
  const Node card = add_card(parent, state, finding.target.empty() ? target : finding.target,
                             finding.signature());
  const Node facts = card.child("dl");
  const Failure& failure = finding.failure;
  const size_t earlier = finding.subject->header().earlier.size();
  add_link(facts, finding.link);
  add_fact(facts, "Boundary", finding.boundary, "strong");
  add_fact(facts, "Detail", failure.detail);
  add_fact(facts, "Element", failure.element);
  add_fact(facts, "Expected", failure.expected, "code");
  add_fact(facts, "Actual", failure.actual, "code");
  add_fact(facts, "Kernel", failure.kernel);
  add_fact(facts, "Seen",
           fmt::format("in {} case{}, first after {}", finding.occurrences,
                       finding.occurrences == 1 ? "" : "s", duration_text(finding.found_after)));
  add_fact(facts, "Replays", flake_text(finding));
  add_fact(facts, "Needs",
           earlier == 0 ? "" : fmt::format("{} earlier, which the case holds", earlier));
  add_fact(facts, "Found on", finding.environment);
  add_fact(facts, "Replay", finding.replay, "code");
  const Node pictures = add(card, "div", "", {{"class", "charts"}});
  add_picture(pictures, finding.first_picture, "As first found");
  add_picture(pictures, failure.picture, "In the saved case");
  add_folded(card, finding.minimised ? "The minimised case" : "The case, not minimised",
             finding.subject->json());
  if (state != std::string_view("new")) return;
  const bool is_flaky = finding.failed_replays < finding.replays;
  add_folded(card, "Its entry for the known findings",
             to_json(Known{finding.signature(), "https://", finding.file.filename(), "", is_flaky,
                           nullptr}));
}

/// `add_cards` adds to the section, which is then headed with their number.
void add_section(Node body, const char* title,
                 const std::function<void(Node, const Pass&)>& add_cards, const Run& run) {
  const Node section = add(body, "section");
  const Node heading = add(section, "h2");
  for (const Pass& pass : run.passes) add_cards(section, pass);
  const auto cards = section.children("article");
  heading.text() = fmt::format("{}: {}", title, std::distance(cards.begin(), cards.end())).c_str();
}

void add_findings(Node body, const Summary& summary) {
  const auto those = [](const char* state, bool are_known) {
    return [=](Node section, const Pass& pass) {
      for (const Finding& finding : pass.findings) {
        if (finding.link.empty() != are_known) add_finding(section, state, pass.target, finding);
      }
    };
  };
  const auto fixed = [&](Node section, const Pass& pass) {
    for (const Known& known : pass.fixed) {
      const Node facts = add_card(section, "fixed", pass.target, known.signature).child("dl");
      add_link(facts, known.link);
      add_fact(facts, "To do", "Its case now passes. Take it out of the known findings.");
    }
    for (const Finding& finding : summary.mended.at(pass.target))
      add_finding(section, "fixed", pass.target, finding);
  };
  add_section(body, "New findings", those("new", false), summary.run);
  add_section(body, "Known findings", those("known", true), summary.run);
  add_section(body, "Fixed findings", fixed, summary.run);
}

Node add_row(Node table, const std::vector<std::string>& cells, const char* tag = "td") {
  const Node row = add(table, "tr");
  for (const std::string& cell : cells) add(row, tag, cell);
  return row;
}

void add_coverage(Node body, const Pass& pass, const std::vector<const Record*>& records) {
  add(body, "h3", "Coverage");
  const Node charts = add(body, "div", "", {{"class", "charts"}});
  add_timeline(charts, "Features seen, by shard", records,
               [](const Sample& sample) { return sample.features; });
  add_timeline(charts, "Cases checked", records,
               [](const Sample& sample) { return static_cast<double>(sample.cases); });
  add_timeline(charts, "Memory, in MB", records,
               [](const Sample& sample) { return sample.megabytes; });
  const std::vector<std::string> missed = pass.probes_missed();
  const Node facts = add(body, "dl");
  add_fact(facts, "Probes",
           pass.probes.empty() ? "The target has none."
                               : fmt::format("{} of {} hit", pass.probes.size() - missed.size(),
                                             pass.probes.size()));
  add_fact(facts, "Never hit", fmt::format("{}", fmt::join(missed, ", ")), "code");
  add_fact(facts, "Kernels", fmt::format("{}", fmt::join(pass.kernels, ", ")));
  for (const auto& [reason, count] : pass.skipped)
    add_fact(facts, "Skipped", fmt::format("{}: {}", count, reason));
}

void add_shards(Node body, const std::vector<const Record*>& records,
                const std::vector<Shard>& missing) {
  add(body, "h3", "Shards");
  const Node table = add(add(body, "div", "", {{"class", "wide"}}), "table");
  add_row(table,
          {"Shard", "State", "Time", "Cases", "A second", "Last saved", "Machine and events"},
          "th");
  const auto label = [](const Shard& shard) {
    return fmt::format("{}/{}", shard.index, shard.count);
  };
  for (const Record* record : records) {
    const Pass& pass = record->pass;
    Node row = add_row(
        table,
        {label(record->shard),
         record->status == Status::kRunning ? "running, or killed"
                                            : std::string(name_of(record->status)),
         duration_text(pass.seconds), std::to_string(pass.cases),
         fmt::format("{:.1f}", static_cast<double>(pass.cases) / std::max(pass.seconds, 0.1)),
         record->saved_at, record->environment});
    if (record->status != Status::kFinished) row.append_attribute("class") = "bad";
    if (!record->trouble.empty()) add(row.last_child(), "div", record->trouble);
    for (const auto& [event, count] : record->events)
      add(row.last_child(), "div", fmt::format("{} × {}", count, event), {{"class", "dim"}});
  }
  for (const Shard& shard : missing)
    add_row(table, {label(shard), "missing", "", "", "", "", ""}).append_attribute("class") = "bad";
}

void add_times(Node body, const Pass& pass, const std::vector<const Record*>& records) {
  std::map<std::string, double> by_name;
  for (const auto& [op, parts] : pass.seconds_by_operator) {
    for (const auto& [part, seconds] : parts) by_name[fmt::format("{}, {}", op, part)] += seconds;
  }
  for (const Record* record : records) {
    for (const auto& [name, seconds] : record->other_seconds) by_name[name] += seconds;
  }
  std::multimap<double, std::string, std::greater<>> ranked;
  double total = 1e-9;
  for (const auto& [name, seconds] : by_name) {
    ranked.emplace(seconds, name);
    total += seconds;
  }
  add(body, "h3", "Where the time went, over all workers");
  const Node table = add(body, "table", "", {{"class", "times"}});
  for (const auto& [seconds, name] : ranked) {
    const Node row = add_row(
        table, {name, duration_text(seconds), fmt::format("{:.0f}%", 100 * seconds / total), ""});
    add(row.last_child(), "div", "",
        {{"class", "bar"},
         {"style", fmt::format("width: {:.1f}%", 100 * seconds / (ranked.begin()->first + 1e-9))}});
  }
}

void add_target(Node body, const Summary& summary, const Pass& pass) {
  std::vector<const Record*> records;
  for (const Record& record : summary.records) {
    if (record.pass.target == pass.target) records.push_back(&record);
  }
  add(body, "h2", "The campaign on " + pass.target);
  add(body, "p", pass.contract.description, {{"class", "dim"}});
  add_coverage(body, pass, records);
  const auto missing = summary.missing.find(pass.target);
  add_shards(body, records,
             missing == summary.missing.end() ? std::vector<Shard>{} : missing->second);
  add_times(body, pass, records);
}

}  // namespace

std::string page_of(const Summary& summary) {
  const Run& run = summary.run;
  pugi::xml_document document;
  const Node html = add(document, "html", "", {{"lang", "en"}});
  const Node head = add(html, "head");
  add(head, "meta", "", {{"charset", "utf-8"}});
  add(head, "meta", "", {{"name", "viewport"}, {"content", "width=device-width, initial-scale=1"}});
  add(head, "meta", "",
      {{"http-equiv", "Content-Security-Policy"},
       {"content", "default-src 'none'; style-src 'unsafe-inline'"}});
  add(head, "title", "samebits: " + run.outcome());
  add(head, "style", kStyle);

  const Node body = add(html, "body");
  add(body, "h1", run.outcome(), {{"class", run.outcome().starts_with("PASSED") ? "good" : "bad"}});
  int64_t cases = 0;
  for (const Pass& pass : run.passes) cases += pass.cases;
  add(body, "p",
      fmt::format("samebits checked {} cases in {} shard{}.", cases, summary.records.size(),
                  summary.records.size() == 1 ? "" : "s"));
  if (!run.incomplete.empty() && run.findings() + run.fixed() > 0)
    add(body, "p", "Incomplete: " + run.incomplete, {{"class", "bad"}});
  add_findings(body, summary);
  for (const Pass& pass : run.passes) add_target(body, summary, pass);

  std::ostringstream text;
  text << "<!doctype html>\n";
  document.save(
      text, "",
      pugi::format_raw | pugi::format_no_declaration | pugi::format_no_empty_element_tags);
  return text.str() + "\n";
}

}  // namespace samebits::fuzz
