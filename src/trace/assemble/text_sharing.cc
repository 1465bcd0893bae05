#include "trace/assemble/text_sharing.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "trace/assemble/turns.h"
#include "trace/text/prefix_breaks.h"
#include "trace/text/text_tree.h"
#include "trace/text/token_scale.h"

namespace kvsim::internal {
namespace {

// Whether the real server hit far more than the text can explain, so that the log lacks some of it.
bool LogShowsMore(const TextLog& log, std::span<const TextMatch> matches, const Trace& trace) {
  Tokens by_text = 0;
  Tokens logged = 0;
  Tokens prompts = 0;
  for (const TextMatch& match : matches.subspan(1)) {
    const RequestId id = log.rows()[match.row].request;
    by_text += match.tokens;
    logged += trace.log.cached_tokens[id].value_or(0);
    prompts += trace.requests[id].prompt;
  }
  return logged > 2 * by_text + prompts / 10;
}

// Where a reply is not logged, the next prompt of its conversation is taken to repeat it.
void LinkUnloggedReplies(const TextLog& log, std::span<const TextMatch> matches, Trace& trace) {
  Turns turns{.previous = std::vector(trace.requests.size(), kNoRequest)};
  for (const TextMatch& match : matches) {
    if (match.continued < 0) continue;
    turns.order.push_back(log.rows()[match.row].request);
    turns.previous[turns.order.back()] = log.rows()[match.continued].request;
  }
  LinkOutputs(trace, turns, 1);
}

void RemarkOnText(const TextLog& log, const TokenScale& scale, Trace& trace) {
  trace.assumptions.emplace_back(
      "sharing comes from the logged text, placed by the logged token counts (see --tokenizer)");
  if (scale.IsLeftOut(PieceKind::kTools, /*before_user=*/true)) {
    trace.assumptions.emplace_back("by the counts, the chat template leaves the tools out");
  }
  const std::int64_t estimated = std::ranges::count_if(log.rows(), [](const TextRow& row) {
    return !row.has_prompt_count || !row.has_output_count;
  });
  if (estimated > 0) {
    trace.assumptions.push_back(
        absl::StrFormat("the lengths of %s without token counts are estimated from their text",
                        FormatCount(estimated, "request")));
  }
}

}  // namespace

void TokenizeText(PendingTrace& pending, const Tokenizer& tokenizer,
                  const std::function<std::string(RequestId)>& place) {
  Trace& trace = pending.trace;
  Tokens logged = 0;
  Tokens difference = 0;
  for (const TextRow& row : pending.texts.rows()) {
    ChatTokens tokens;
    try {
      tokens = tokenizer(pending.texts.ChatOf(row));
    } catch (const Error& error) {
      Fail("%s: %s", place(row.request), error.what());
    }
    std::vector<std::uint64_t>& ids = tokens.prompt;
    if (ids.empty() || std::ssize(ids) + std::ssize(tokens.reply) > kMaxTokens) {
      Fail("%s: the tokenizer gives %d tokens", place(row.request),
           ids.size() + tokens.reply.size());
    }
    Request& request = trace.requests[row.request];
    const auto count = static_cast<std::int32_t>(ids.size());
    if (row.has_prompt_count && row.is_whole) {
      logged += request.prompt;
      difference += std::abs(request.prompt - count);
    }
    // Images, and text that the log leaves out, are in its count alone.
    request.prompt = row.is_whole ? count : std::max(request.prompt, count);
    if (!row.has_output_count)
      request.output = std::max(1, static_cast<std::int32_t>(tokens.reply.size()));
    if (request.prompt == count) {
      ids.insert(ids.end(), tokens.reply.begin(),
                 tokens.reply.begin() + std::min<Tokens>(std::ssize(tokens.reply), request.output));
    }
    // The first piece is the row's model and salt.
    request.chain = pending.tree.InsertTokens(ids, -1 - pending.texts.PiecesOf(row).front());
    request.chain_tokens = static_cast<std::int32_t>(ids.size());
  }
  pending.has_token_ids = true;
  trace.assumptions.emplace_back(
      "prompts are the logged text, through --tokenizer and its chat template");
  if (difference > logged / 50) {
    trace.warnings.push_back(absl::StrFormat(
        "the prompt lengths from --tokenizer, which are used, differ from the log's own by %s; is "
        "it the model that served the log?",
        FormatPercent(static_cast<double>(difference) / static_cast<double>(logged))));
  }
}

bool ShareByText(PendingTrace& pending, const BuildOptions& options, const TextOptions& text) {
  constexpr double kLeastCoverage = 0.1;
  Trace& trace = pending.trace;
  TextLog& log = pending.texts;
  const TokenScale scale(log, trace);
  log.DropFromPrompts(
      [&scale](PieceKind kind, bool before_user) { return scale.IsLeftOut(kind, before_user); });
  const TextTree tree(log, scale, trace);
  const std::vector<TextMatch> matches = tree.Matches(trace, options.reuse_outputs);
  if (!text.tokenizer) {
    tree.AddChainsTo(trace);
    if (scale.coverage() < kLeastCoverage || LogShowsMore(log, matches, trace)) {
      for (const TextRow& row : log.rows()) ShareNothing(trace.requests[row.request]);
      trace.assumptions.emplace_back(
          "the logged text is only a small part of the prompts, so it is not used");
      return false;
    }
    RemarkOnText(log, scale, trace);
    if (!trace.block_size) trace.block_size = 1;
    trace.knows_sharing = true;
  }
  trace.sharing_source = SharingSource::kText;
  if (options.reuse_outputs) LinkUnloggedReplies(log, matches, trace);
  FindPrefixBreaks(log, scale, matches, {options.reuse_outputs, text.show_text}, trace);
  return true;
}

}  // namespace kvsim::internal
