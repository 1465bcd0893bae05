#include "kvsim/tables.h"

#include <cmath>
#include <type_traits>
#include <utility>

#include "study/holders/held_bytes.h"
#include "study/run/latency.h"

namespace kvsim {

using namespace internal;

namespace {

// A column that reads `field`, a member or a function, of `record_of(row)`.
template <typename Row, typename RecordOf, typename Field>
TableColumn<Row> MakeColumn(std::string_view name, RecordOf record_of, Field field) {
  const auto read = [=](const Row& row) { return std::invoke(field, record_of(row)); };
  using Value = std::invoke_result_t<decltype(read), const Row&>;
  constexpr std::size_t kKind = std::is_integral_v<Value>         ? 0
                                : std::is_floating_point_v<Value> ? 1
                                                                  : 2;
  return {std::string(name), decltype(TableColumn<Row>::read)(std::in_place_index<kKind>, read)};
}

// Returns a function that adds a column over `records` to `table`.
template <typename Record>
auto ColumnAdder(Table& table, const std::vector<Record>& records) {
  return [&table, &records](std::string_view name, auto field) {
    const auto record_of = [&records](std::size_t row) -> const Record& { return records[row]; };
    table.columns.push_back(MakeColumn<std::size_t>(name, record_of, field));
  };
}

std::string MissColumnName(std::size_t cause) {
  return "miss_" + std::string(kMissCauseNames[cause]);
}

constexpr std::size_t kMostHeldColumns = 32;

void AddHeldColumns(Table& table, const std::string& kind, std::vector<HeldOverTime> groups) {
  for (HeldOverTime& group : groups) {
    table.columns.push_back(
        {"mean_held_bytes." + kind + "." + group.name,
         TableColumn<std::size_t>::Real(
             [means = std::move(group.means)](std::size_t row) { return means[row]; })});
  }
}

}  // namespace

std::vector<TableColumn<StepRecord>> StepColumns() {
  std::vector<TableColumn<StepRecord>> columns;
  const auto add = [&](std::string_view name, auto field) {
    columns.push_back(MakeColumn<StepRecord>(name, std::identity(), field));
  };
  add("step", &StepRecord::step);
  add("start_ns", &StepRecord::start);
  add("duration_ns", &StepRecord::duration);
  add("running", &StepRecord::running);
  add("waiting", &StepRecord::waiting);
  add("scheduled_tokens", &StepRecord::scheduled_tokens);
  add("preemptions", &StepRecord::preemptions);
  for (std::size_t i = 0; i < kLedgerColumns; ++i) {
    add(kLedgerColumnNames[i], [i](const StepRecord& step) { return step.ledger[i]; });
  }
  add("replica", &StepRecord::replica);
  return columns;
}

Table RequestTable(const RunResult& run) {
  Table table{.rows = run.replay.outcomes.size()};
  const auto add = ColumnAdder(table, run.replay.outcomes);
  const auto add_from_trace = ColumnAdder(table, run.trace->requests);
  table.columns.push_back(MakeColumn<std::size_t>("request", std::identity(), std::identity()));
  add("status", [](const Outcome& outcome) { return Name(outcome.status); });
  add("arrival_ns", &Outcome::arrival);
  add("first_scheduled_ns", &Outcome::first_scheduled);
  add("first_token_ns", &Outcome::first_token);
  add("finish_ns", &Outcome::finish);
  add("output_tokens", &Outcome::output_tokens);
  add("hit_tokens", &Outcome::hit_tokens);
  add("preemptions", &Outcome::preemptions);
  add("reason", [](const Outcome& outcome) { return Name(outcome.reason); });
  add_from_trace("prompt_tokens", &Request::prompt);
  add_from_trace("priority", &Request::priority);
  add("replica", &Outcome::replica);
  add("host_hit_tokens", &Outcome::host_hit_tokens);
  for (std::size_t i = 0; i < kLatencyNames.size(); ++i) {
    add(std::string(kLatencyNames[i]) + "_ms", [i](const Outcome& outcome) {
      return LatencyOf(outcome, static_cast<Latency>(i)).value_or(NAN) / kMillisecond;
    });
  }
  const Trace& trace = *run.trace;
  const auto add_by_id = [&](std::string_view name, auto field) {
    table.columns.push_back(MakeColumn<std::size_t>(
        name, [](std::size_t row) { return static_cast<RequestId>(row); }, field));
  };
  add_by_id("id", [&trace](RequestId id) { return trace.log.ids[id]; });
  add_by_id("tenant", [&trace](RequestId id) {
    return trace.log.tenants[id] ? TenantOf(trace, id) : std::string_view();
  });
  for (std::size_t i = 0; i < kMissCauses; ++i) {
    add(MissColumnName(i), [i, known = run.config.misses](const Outcome& outcome) {
      return known ? Tokens{outcome.misses[i]} : kNever;
    });
  }
  return table;
}

Table TimelineTable(const RunResult& run) {
  Table table{.rows = run.replay.timeline.size()};
  const auto add = ColumnAdder(table, run.replay.timeline);
  add("start_ns", &Interval::start);
  add("duration_ns", &Interval::duration);
  for (std::size_t i = 0; i < kLedgerColumns; ++i) {
    const std::string name(kLedgerColumnNames[i]);
    const bool known = i != kFree || run.config.cache.blocks;
    add("mean_" + name, [=](const Interval& part) { return known ? part.usage.mean[i] : NAN; });
    add("peak_" + name, [=](const Interval& part) { return known ? part.usage.peak[i] : kNever; });
  }
  const auto add_level = [&](const std::string& name, Level Usage::* level) {
    add("mean_" + name, [level](const Interval& part) { return (part.usage.*level).mean; });
    add("peak_" + name, [level](const Interval& part) { return (part.usage.*level).peak; });
  };
  add_level("running", &Usage::running);
  add_level("waiting", &Usage::waiting);
  add_level("block_table_entries", &Usage::table_entries);
  add_level("host_bytes", &Usage::host_bytes);
  add("preemptions", &Interval::preemptions);
  add("prompt_tokens", &Interval::prompt_tokens);
  add("hit_tokens", &Interval::hit_tokens);
  for (std::size_t i = 0; i < kMissCauses; ++i) {
    add(MissColumnName(i), [i, known = run.config.misses](const Interval& part) {
      return known ? part.misses[i] : kNever;
    });
  }
  AddHeldColumns(table, "tenant", TenantsOverTime(run, kMostHeldColumns));
  AddHeldColumns(table, "priority", PrioritiesOverTime(run, kMostHeldColumns));
  return table;
}

}  // namespace kvsim
