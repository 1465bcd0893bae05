// How an engine cuts one GPU's share of a model's cache into pool blocks.
#pragma once

#include <cstdint>
#include <vector>

#include "kvsim/units.h"

namespace kvsim {

// Which tokens a layer can still read.
enum class Retention : std::uint8_t { kFull, kSliding, kChunked, kState };

// The layers of one retention and window, summed.
struct Payload {
  Retention retention = Retention::kFull;
  Tokens window = 0;  // of sliding and chunked layers
  Bytes bytes = 0;    // per token, or per sequence for state; without scales

  // The logical bytes of a sequence of `length` tokens. REQUIRES: length >= 1.
  Bytes At(Tokens length) const {
    switch (retention) {
      case Retention::kSliding:
        return bytes * (length < window ? length : window);
      case Retention::kChunked:
        return bytes * ((length - 1) % window + 1);
      case Retention::kState:
        return bytes;
      case Retention::kFull:
        break;
    }
    return bytes * length;
  }

  bool operator==(const Payload&) const = default;
};

// Groups that are paged alike. A request has one block table per group.
struct GroupKind {
  Retention retention = Retention::kFull;  // as allocated, which may be more than its layers read
  Tokens window = 0;
  Tokens block_size = 0;
  int groups = 1;
  Bytes payload = 0;  // of all its groups' layers: per token, or per sequence for state

  // Of state groups.
  Blocks spare_blocks = 0;  // that each holds for a request, one for each speculative token
  // A prefill step can save the state at a multiple of this many tokens past its start, in one more
  // block. 0 if it cannot, and with prefix caching off.
  Tokens checkpoint_alignment = 0;

  std::vector<Bytes> group_payloads;  // each group's part of `payload`; empty means equal parts
  // A state group whose blocks end between hits also keeps the state at the last hit.
  bool holds_resume_state = false;
  // A sliding group keeps so many tokens behind its window, as for the drafter to compute again.
  Tokens extra_retained_tokens = 0;
  // Above 0 in a full group that drops the blocks between the prompt and a window of so many
  // tokens. It is the model's only kind, and is never cached.
  Tokens output_window = 0;

  bool operator==(const GroupKind&) const = default;
};

struct Paging {
  std::vector<GroupKind> kinds;  // groups are numbered kind by kind
  std::vector<Payload> payloads;
  Bytes block_bytes = 0;  // one pool block, which serves one group
  Tokens alignment = 0;   // prefix hits are multiples of this
  Bytes token_bytes = 0;  // what the first token takes in all layers, with scales and without state
  Bytes state_bytes = 0;  // per sequence

  // Groups of one block for each request, in which a compressor gathers its next row. A request
  // takes them when it is admitted and keeps them. They are never cached and have no say in a hit.
  int rings = 0;
  Tokens block_size = 0;  // as the engine reports it; a kind may have another

  int groups() const {
    int total = rings;
    for (const GroupKind& kind : kinds) total += kind.groups;
    return total;
  }

  Bytes LogicalBytes(Tokens length) const {
    Bytes total = 0;
    for (const Payload& payload : payloads) total += payload.At(length);
    return total;
  }

  bool operator==(const Paging&) const = default;
};

// What bounds the blocks that one request can hold at once.
struct HoldingLimits {
  Tokens max_model_len = 0;
  Tokens in_flight = 0;  // open plans x --max-num-batched-tokens
  bool prefix_caching = true;
};

// The most blocks that one group of `kind` holds for a request of up to `length` tokens.
Blocks MostBlocksHeld(const GroupKind& kind, Tokens length, const HoldingLimits& limits);

// The same, summed over all groups. vLLM starts only if the pool holds this at max_model_len.
Blocks MostBlocksHeld(const Paging& paging, Tokens length, const HoldingLimits& limits);

}  // namespace kvsim
