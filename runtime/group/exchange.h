// Which bytes of an exchange one device sends and receives.
#pragma once

#include "compiler/plan.h"

namespace pumice {

struct Piece {
  int peer = 0;        // It may be the device itself, which then stands once in each list.
  int64_t offset = 0;  // In the source where it is sent, and in the destination where it is received.
};

struct Pieces {
  int64_t bytes = 0;  // Of each.
  std::vector<Piece> sent, received;
};

Pieces pieces_of(const ExchangeThunk& thunk, int device);

}  // namespace pumice
