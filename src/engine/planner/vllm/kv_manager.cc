#include "engine/planner/vllm/kv_manager.h"

#include <cassert>

#include "policy/eviction/table.h"

namespace kvsim::internal {
namespace {

Chunk RestAfter(const PagedRequest& request, TokenCount loaded) {
  return {loaded, request.num_tokens, request.prompt, request.num_tokens};
}

}  // namespace

KvManager::KvManager(const RankContext& rank)
    : cache_(rank.config, MakeEviction(rank.config.cache.eviction, rank.run.future)),
      config_(rank.config),
      caches_planned_(rank.config.cache.style == CacheStyle::kPlanned) {
  const CacheSpeculation& speculation = rank.config.cache.speculation;
  if (speculation.drafts > 0) draft_step_ = 1 + speculation.drafts + speculation.lookahead;
}

// vLLM's own bound, by which it starts, leaves out the slots of drafts, the state that each further
// open step writes, and the state that is kept for a next turn.
BlockCount KvManager::MostBlocks(TokenCount length) const {
  const HoldingLimits limits = HoldingLimitsOf(config_);
  const int open_plans = config_.scheduler.open_plans();
  const TokenCount with_drafts = std::max(
      length, std::min<TokenCount>(length + open_plans * draft_step_, limits.max_model_len));
  BlockCount blocks = config_.cache.paging.rings;
  for (const KindRules& kind : cache_.kinds()) {
    Blocks each = MostBlocksHeld(kind, with_drafts, limits);
    if (kind.is_state() && kind.drops()) {
      const Blocks further = open_plans - 1 + (kind.keeps_resume_state() ? 1 : 0);
      each += std::clamp<Blocks>(CeilDiv(with_drafts, kind.block_size) - 2, 0, further);
    } else if (kind.drops() && draft_step_ > 0) {
      each += CeilDiv(config_.cache.speculation.lookahead, kind.block_size);
    }
    blocks += kind.groups * each;
  }
  // A request that vLLM lets start can always get through alone, by waiting for its open steps.
  const Blocks to_start = MostBlocksHeld(config_.cache.paging, length, limits);
  return std::min(blocks, std::max<BlockCount>(cache_.pool().shape().capacity, to_start));
}

const PrefixMatch& KvManager::Lookup(const PagedRequest& request, bool may_be_uneven) {
  if (looked_up_ == &request && looked_up_tokens_ == request.num_tokens &&
      looked_up_unevenly_ == may_be_uneven && IsLookupCurrent()) {
    return match_;
  }
  looked_up_ = &request;
  looked_up_tokens_ = request.num_tokens;
  looked_up_unevenly_ = may_be_uneven;
  const Path& path = request.tables.path;
  if (!may_be_uneven || !cache_.LookupEachKind(path, request.num_tokens - 1, match_))
    cache_.Lookup(path, request.num_tokens - 1, match_);
  return match_;
}

bool KvManager::HitsUnwrittenState(const PagedRequest& request) const {
  return !request.is_loading() && cache_.HitsUnwrittenState(request.tables.path, match_);
}

void KvManager::CountNeeds(const PagedRequest& request, Candidate& candidate) const {
  const TokenCount end = candidate.hit + candidate.chunk;
  if (request.is_loading()) {
    candidate.hit_blocks = cache_.BlocksHeld(request.tables);
    candidate.chunk_need = cache_.Shortfall(request.tables, end);
    candidate.prompt_need = cache_.ShortfallCapped(request.tables, request.num_tokens);
    return;
  }
  assert(looked_up_ == &request);
  candidate.hit_blocks = match_.blocks();
  candidate.idle_hit_blocks = match_.idle_blocks();
  const KvCache::Need need =
      cache_.NeedToStart(match_, {candidate.hit, end, request.prompt, request.num_tokens});
  candidate.chunk_need = need.blocks;
  candidate.prompt_need = need.prompt_blocks;
}

void KvManager::Start(PagedRequest& request, TokenCount chunk, BlockCount blocks) {
  cache_.pool().policy().OnStart(request.id);
  if (request.is_loading()) {
    cache_.EndLoad(request.tables);
  } else {
    const TokenCount hit = match_.tokens();
    cache_.Start(request.tables, match_, {hit, hit + chunk, request.prompt, request.num_tokens});
  }
  looked_up_ = nullptr;
  if (blocks > 0) cache_.Reserve(request.tables, blocks);
}

void KvManager::CountLoadNeeds(const PagedRequest& request, TokenCount tokens,
                               Candidate& candidate) const {
  const KvCache::Need need = cache_.NeedToLoad(match_, RestAfter(request, tokens));
  candidate.hit = match_.tokens();
  candidate.hit_blocks = match_.blocks();
  candidate.chunk_need = need.blocks;
  candidate.prompt_need = need.prompt_blocks;
}

BlockCount KvManager::StartLoad(PagedRequest& request, TokenCount tokens) {
  assert(looked_up_ == &request);
  BlockCount blocks;
  for (std::size_t index = 0; const KindRules& kind : cache_.kinds()) {
    blocks += kind.groups * kind.NewBlocks(kind.Attached(match_.tokens_of(index++), tokens).end,
                                           CeilDiv(tokens, kind.block_size));
  }
  request.load = {.hit = match_.tokens(), .tokens = tokens};
  cache_.pool().policy().OnStart(request.id);
  cache_.StartLoad(request.tables, match_, RestAfter(request, tokens));
  looked_up_ = nullptr;
  return blocks;
}

BlockCount KvManager::DraftStepBlocks() const {
  BlockCount blocks;
  for (const KindRules& kind : cache_.kinds()) {
    if (!kind.is_state()) blocks += kind.groups * CeilDiv(draft_step_, kind.block_size);
  }
  return blocks;
}

}  // namespace kvsim::internal
