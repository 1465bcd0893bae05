// The formats whose JSON values hold many requests.
#include <cmath>
#include <utility>
#include <vector>

#include "trace/json_rows.h"

namespace kvsim {
namespace {

double NumberIn(simdjson::dom::object object, std::string_view key) {
  const std::optional<simdjson::dom::element> value = Member(object, key);
  if (!value || value->is_null()) return 0;
  if (!value->is_number()) Fail("%s must be a number, got %.60s", key, simdjson::minify(*value));
  return value->get_double().value_unsafe();
}

simdjson::dom::element Required(simdjson::dom::object object, std::string_view key) {
  const std::optional<simdjson::dom::element> value = Member(object, key);
  if (!value) Fail("%s is missing", key);
  return *value;
}

// A sub-agent's times either restart at 0 or are on its parent's clock.
double SubAgentOffset(double start, simdjson::dom::array turns) {
  if (turns.size() == 0) return 0;
  const double first = NumberIn(AsObject(*turns.begin()), "t");
  return std::abs(first - start) < std::abs(first) ? 0 : start;
}

}  // namespace

void JsonRows::ReadConversation(Object conversation) {
  std::string_view scope = "local";
  if (const auto stated = Member(conversation, "hash_id_scope"); stated && stated->is_string()) {
    scope = stated->get_string().value_unsafe();
  }
  ReadTurns(Required(conversation, "requests"), Member(conversation, "block_size"),
            {.scope = scope == "global" ? 0 : collector_.NewLabel()});
}

void JsonRows::ReadTurns(Element turns, std::optional<Element> block_size, RowContext context) {
  const std::int32_t session = collector_.NewLabel();
  ForEachRow(turns, [&](Object turn) {
    if (const std::optional<Element> nested = Member(turn, "requests")) {
      RowContext inner = context;
      inner.time_offset += SubAgentOffset(NumberIn(turn, "t"), AsArray(*nested));
      ReadTurns(*nested, block_size, inner);
      return;
    }
    Fill(turn, *keys_);
    record_.SetInteger(OwnColumn(Field::kSession), session);
    if (block_size) Set(OwnColumn(Field::kBlockSize), *block_size);
    collector_.Take(record_, context);
  });
}

void JsonRows::ReadSubRequests(Object session, Element turns) {
  const std::int32_t label = collector_.NewLabel();
  RowContext context{.wait = 0};
  ForEachRow(turns, [&](Object turn) {
    Fill(session, *keys_);
    Fill(turn, *keys_);
    record_.SetInteger(OwnColumn(Field::kSession), label);
    const double tool = NumberIn(turn, "tool_duration_ns");
    if (tool < 0 || tool > static_cast<double>(kMaxTime)) Fail("tool_duration_ns is out of range");
    collector_.Take(record_, context);
    context.wait = std::llrint(tool);
  });
}

void JsonRows::ReadArrays(Object result) {
  struct Cursor {
    const Column* column;
    simdjson::dom::array::iterator at;
    simdjson::dom::array::iterator end;
  };
  std::vector<Cursor> cursors;
  for (const auto [name, value] : result) {
    const Column* const column = keys_->Inner(name).column();
    if (column == nullptr || !value.is_array()) continue;
    if (cursors.size() == kFieldNames.size()) Fail("%s appears too often", name);
    cursors.push_back({column, AsArray(value).begin(), AsArray(value).end()});
  }
  const auto ended = [](const Cursor& cursor) { return cursor.at == cursor.end; };
  for (std::int64_t item = 1; !std::ranges::all_of(cursors, ended); ++item) {
    if (const auto cursor = std::ranges::find_if(cursors, ended); cursor != cursors.end()) {
      Fail("%s has fewer items than the lists beside it", cursor->column->name);
    }
    AtItem(item, [&] {
      for (const Cursor& cursor : cursors) Set(*cursor.column, *cursor.at);
      collector_.Take(record_);
    });
    for (Cursor& cursor : cursors) ++cursor.at;
  }
}

void JsonRows::ReadBenchmarks(Object report) {
  for (const Element benchmark : AsArray(Required(report, "benchmarks"))) {
    const Object requests = AsObject(Required(AsObject(benchmark), "requests"));
    ForEachRow(Required(requests, "successful"), [this](Object request) {
      Fill(request, *keys_);
      collector_.Take(record_);
    });
    for (const std::string_view outcome : {"errored", "incomplete"}) {
      const std::optional<Element> failed = Member(requests, outcome);
      if (failed && failed->is_array()) {
        collector_.CountFailed(static_cast<std::int64_t>(AsArray(*failed).size()));
      }
    }
  }
}

}  // namespace kvsim
