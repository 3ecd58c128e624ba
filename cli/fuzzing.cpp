// fuzz and report: a shard of a campaign, and all its shards merged.
#include <fmt/core.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "cli/commands.h"
#include "cli/reporting.h"
#include "cli/targets.h"
#include "fuzz/campaign.h"
#include "fuzz/crew.h"
#include "fuzz/page.h"
#include "properties/errors.h"
#include "properties/format/files.h"
#include "properties/parallel.h"
#include "properties/run/jobs.h"

namespace samebits::cli {
namespace {

namespace fs = std::filesystem;
using namespace samebits::fuzz;

std::atomic<bool> stop = false;

void stop_on_signals() {
  struct sigaction action = {};
  action.sa_handler = [](int /*signal*/) { stop = true; };
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGTERM, SIGINT}) sigaction(signal, &action, nullptr);
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file sizes is then an error like a full disk.
}

std::string environment_of(const Contract& contract) {
  utsname machine = {};
  uname(&machine);
  const char* job = std::getenv("SLURM_JOB_ID");
  return fmt::format("{}{} (Linux {}), samebits {}{}{}", machine.nodename,
                     job != nullptr ? fmt::format(" in job {}", job) : "", machine.release,
                     SAMEBITS_VERSION, contract.device == DeviceKind::kCuda ? ", " : "",
                     contract.device == DeviceKind::kCuda ? contract.description : "");
}

std::vector<WorkerOptions> crews_of(const Options& options, const Worker& scout) {
  const Contract& contract = scout.contract();
  const std::vector<std::string> gpus =
      gpu_names(std::getenv("CUDA_VISIBLE_DEVICES"), scout.visible_gpus());
  // Processes take turns on a GPU, so more of them would gain nothing.
  const auto usual = gpus.empty() || contract.shares_process
                         ? std::max<size_t>(usable_processors(), gpus.size())
                         : gpus.size();
  WorkerOptions worker = scout.options();
  worker.most_bytes =
      options.memory_bytes.value_or(sysconf(_SC_PHYS_PAGES) / 4 * 3 * getpagesize());
  return crews_for(worker, options.jobs.value_or(usual), gpus, contract.shares_process);
}

/// A terminal gets every line, and a log one a minute.
auto progress_printer() {
  return [next = Clock::now()](const std::string& text) mutable {
    show_progress(text);
    if (isatty(STDERR_FILENO) != 0 || Clock::now() < next) return;
    next = Clock::now() + std::chrono::minutes(1);
    fmt::print(stderr, "{}\n", text);
  };
}

Plan plan_of(const Options& options, const std::vector<Known>& known) {
  std::vector<Job> seeds = load_jobs({options.seeds.value_or(resource("corpus"))}, options.ops);
  const OpenTarget target = open_target(options, true);
  const Contract& contract = target.worker.contract();
  const auto has_work = [&](const std::string& op) {
    return !properties_for({op, "", {}, {}}, contract, options.properties).empty();
  };
  if (std::ranges::none_of(options.ops.empty() ? operator_names() : options.ops, has_work)) {
    throw EnvironmentError("nothing to run: {} promises no chosen property of a chosen operator",
                           target.name);
  }
  seeds = fitted_to(contract, std::move(seeds), "from the seeds");
  if (!options.seeds) {
    const std::vector<Job> first = first_jobs(contract, options.ops);
    seeds.insert(seeds.begin(), first.begin(), first.end());
    std::ranges::move(edge_jobs(contract, options.ops, options.seed.value_or(1)),
                      std::back_inserter(seeds));
  }
  return {.target = target.name,
          .contract = contract,
          .crews = crews_of(options, target.worker),
          .environment = environment_of(contract),
          .out = options.out,
          .corpus = options.corpus.value_or(options.out / "corpus"),
          .most_corpus_bytes = options.disk_bytes,
          .seeds = std::move(seeds),
          .shard = {options.shard, options.shards},
          .ops = options.ops,
          .properties = options.properties,
          .known = known_for(known, target.name),
          .seed = options.seed,
          .seconds = options.seconds,
          .is_guided = !options.unguided,
          .fail_fast = options.fail_fast,
          .on_progress = progress_printer()};
}

void write_page(const Options& options, Summary& summary, const fs::path& page) {
  add_replay_commands(options, summary.run);
  write_file(page, page_of(summary));
  show_progress("");
  fmt::print("The report is {}\n\n", page.string());
}

}  // namespace

Exit fuzz(const Options& options) {
  stop_on_signals();
  clear_reports(options);
  const std::vector<Known> known = known_findings(options);
  Summary summary = summarize({run_campaign(plan_of(options, known), stop)}, known, false);
  if (options.shards == 1) {
    Summary all = summarize(Folder(options.out).load_all(), known, true);
    write_page(options, all, options.out / "report.html");
  }
  return conclude(options, std::move(summary.run));
}

Exit report(const Options& options) {
  if (options.files.size() > 1)
    throw InputError("report takes one folder, but got {}", options.files.size());
  const fs::path folder = options.files.empty() ? options.out : options.files.front();
  clear_reports(options);
  std::vector<Record> records = Folder(folder).load_all();
  if (records.empty())
    throw EnvironmentError("nothing to report: no shard has run in {}", folder.string());
  Summary summary = summarize(std::move(records), known_findings(options), true);
  write_page(options, summary, options.html.empty() ? folder / "report.html" : options.html);
  return conclude(options, std::move(summary.run));
}

}  // namespace samebits::cli
