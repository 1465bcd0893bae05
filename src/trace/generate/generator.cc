#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/fail.h"
#include "base/names.h"
#include "base/random.h"
#include "kvsim/trace_builder.h"
#include "kvsim/trace_generator.h"
#include "trace/generate/draws.h"

namespace kvsim {

using namespace internal;

namespace {

// A kind of session.
struct Profile {
  std::string_view input_tokens;
  std::string_view output_tokens;
  std::string_view turns = "1";
  Tokens prefix_tokens = 0;
  std::int64_t prefixes = 1;
  double pause_ms = 0;    // the mean time between turns
  bool is_agent = false;  // a turn waits for the one before, and repeats its output to the token
  std::int32_t mixed_priority = 0;
};

constexpr Profile kChat = {.input_tokens = "lognormal:120,0.9",
                           .output_tokens = "lognormal:180,0.7",
                           .turns = "exponential:3",
                           .prefix_tokens = 512,
                           .prefixes = 4,
                           .pause_ms = 6'000};
constexpr Profile kAgent = {.input_tokens = "lognormal:400,0.9",
                            .output_tokens = "lognormal:120,0.7",
                            .turns = "uniform:4,20",
                            .prefix_tokens = 4096,
                            .prefixes = 2,
                            .pause_ms = 1'500,
                            .is_agent = true,
                            .mixed_priority = 2};
constexpr Profile kRag = {.input_tokens = "lognormal:600,0.5",
                          .output_tokens = "lognormal:150,0.6",
                          .prefix_tokens = 3072,
                          .prefixes = 40,
                          .mixed_priority = 1};
constexpr Profile kOneOff = {.input_tokens = "lognormal:700,0.6",
                             .output_tokens = "lognormal:200,0.6"};

struct TraceKind {
  std::string_view name;
  double request_rate = 0;
  double burstiness = 1;
  std::array<const Profile*, 8> profiles;  // each session draws one of those that are not null
};

constexpr std::array kTraceKinds = {
    TraceKind{"chat", 4, 1, {&kChat}},
    TraceKind{"agent", 2, 1, {&kAgent}},
    TraceKind{"rag", 3, 1, {&kRag}},
    TraceKind{"mixed", 4, 1, {&kChat, &kChat, &kChat, &kRag, &kRag, &kOneOff, &kOneOff, &kAgent}},
    TraceKind{"burst", 8, 0.05, {&kOneOff}},
};

struct GeneratedTurn {
  TraceRow row;
  std::array<TokenSpan, 2> spans;  // the shared opening and the session's own; either may be empty
};

class Generator {
 public:
  Generator(const GenerateOptions& options, const TraceKind& kind)
      : options_(options), kind_(kind), random_(options.seed) {
    const bool mixed = kind.profiles[1] != nullptr;
    const auto either = [](std::string_view given, std::string_view usual) {
      return given.empty() ? usual : given;
    };
    for (const Profile* profile : kind.profiles) {
      if (profile == nullptr) break;
      sources_.push_back(
          {.profile = profile,
           .input = {either(options.input_tokens, profile->input_tokens), "--input-tokens"},
           .output = {either(options.output_tokens, profile->output_tokens), "--output-tokens"},
           .turns = {either(options.turns, profile->turns), "--turns"},
           .priority = mixed ? profile->mixed_priority : 0});
    }
  }

  Trace Generate() {
    std::vector<Session> sessions;
    double end = 0;
    while (std::ssize(turns_) < options_.requests) {
      AddSession(sessions.size(), sources_[random_.Between(0, std::ssize(sources_) - 1)]);
      sessions.push_back({.start = end, .length = turns_.back().row.time.value_or(0)});
      end += DrawGamma(random_, options_.burstiness.value_or(kind_.burstiness)) + 1e-12;
    }
    // The rate fixes the trace's span, and each session is fitted into it.
    const double span = 1000 * static_cast<double>(options_.requests) /
                        options_.request_rate.value_or(kind_.request_rate);
    for (GeneratedTurn& turn : turns_) {
      const auto [start, length] = sessions[turn.row.session.value_or(0)];
      const double since_start = turn.row.time.value_or(0) * span / std::max(span, length);
      turn.row.time = std::round(1000 * (start / end * std::max(span - length, 0.0) + since_start));
    }
    std::ranges::stable_sort(turns_, {}, [](const GeneratedTurn& turn) { return turn.row.time; });
    return Build(/*with_sessions=*/sessions.size() < turns_.size());
  }

 private:
  struct Session {
    double start;   // in mean gaps between sessions
    double length;  // in milliseconds
  };
  struct Source {
    const Profile* profile;
    CountDistribution input;
    CountDistribution output;
    CountDistribution turns;
    std::int32_t priority;
  };

  // Each turn's time is in milliseconds from the session's start.
  void AddSession(std::uint64_t session, const Source& source) {
    constexpr std::int64_t kMostIdsInRow = 2'000'000;  // so that the row can be read back
    const Profile& profile = *source.profile;
    const Tokens prefix = options_.prefix_tokens.value_or(profile.prefix_tokens);
    // The lower of two draws, so that some openings are more popular than others.
    const std::int64_t last = options_.prefixes.value_or(profile.prefixes) - 1;
    const std::int64_t one = random_.Between(0, last);
    const auto opening = static_cast<std::uint64_t>(std::min(one, random_.Between(0, last)));
    TraceRow row{.time = 0,
                 .prompt = prefix,
                 .priority = source.priority,
                 .scope = source.priority,
                 .session = session,
                 .waits_for_last_turn = profile.is_agent};
    for (std::int64_t left =
             std::min(source.turns.Draw(random_), options_.requests - std::ssize(turns_));
         left > 0; --left) {
      row.prompt = std::min(row.prompt + row.output + source.input.Draw(random_), kMaxTokens);
      if (row.prompt / BlockSize() > kMostIdsInRow) {
        Fail("a prompt would have over %d hash ids; raise --trace-block-size", kMostIdsInRow);
      }
      row.output = source.output.Draw(random_);
      const Tokens known =
          profile.is_agent ? row.prompt + row.output : RoundDown(row.prompt, BlockSize());
      turns_.push_back({row, {{{opening, RoundDown(prefix, BlockSize())}, {~session, known}}}});
      const double pause = std::round(profile.pause_ms * DrawExponential(random_));
      if (profile.is_agent) {
        row.delay = static_cast<Nanos>(pause) * kMillisecond;
      } else {
        // Time enough to stream the reply, and then to read it.
        row.time = row.time.value_or(0) + 20 * static_cast<double>(row.output) + pause;
      }
    }
  }

  Trace Build(bool with_sessions) {
    TraceBuilder builder;
    for (GeneratedTurn& turn : turns_) {
      std::span<const TokenSpan> spans = turn.spans;
      if (spans[1].end == spans[0].end) spans = spans.first(1);
      turn.row.spans = spans.subspan(spans[0].end == 0 ? 1 : 0);
      if (!with_sessions) turn.row.session.reset();
      builder.Add(turn.row);
    }
    Trace trace = builder.Finish({.time_unit = kMillisecond / 1000, .link_turns = false});
    trace.format = "mooncake";
    trace.block_size = BlockSize();
    trace.knows_sharing = true;
    return trace;
  }

  Tokens BlockSize() const { return options_.block_size.value_or(128); }

  const GenerateOptions& options_;
  const TraceKind& kind_;
  Random random_;
  std::vector<Source> sources_;
  std::vector<GeneratedTurn> turns_;
};

template <typename Number>
void CheckOption(const char* flag, std::optional<Number> value, double low, double high) {
  const bool in_range =
      !value || (low <= static_cast<double>(*value) && static_cast<double>(*value) <= high);
  if (!in_range) {
    Fail("%s must be from %.10g to %.10g", flag, low, high);
  }
}

}  // namespace

std::vector<std::string> TraceKindNames() { return NamesIn(kTraceKinds); }

Trace GenerateTrace(const GenerateOptions& options) {
  const auto* const kind = std::ranges::find(kTraceKinds, options.kind, &TraceKind::name);
  if (kind == kTraceKinds.end()) {
    Fail("unknown kind of trace \"%s\"; choose from %s", options.kind,
         absl::StrJoin(TraceKindNames(), ", "));
  }
  CheckOption("--requests", std::optional(options.requests), 1, kMaxGenerated);
  CheckOption("--request-rate", options.request_rate, 1e-6, 1e9);
  CheckOption("--burstiness", options.burstiness, 1e-3, 1e6);
  CheckOption("--prefix-tokens", options.prefix_tokens, 0, kMaxTokens);
  CheckOption("--prefixes", options.prefixes, 1, kMaxGenerated);
  CheckOption("--trace-block-size", options.block_size, 1, kMaxTokens);
  return Generator(options, *kind).Generate();
}

}  // namespace kvsim
