#pragma once

#include <memory>

#include <fmt/core.h>

#include "protocol/slots.hpp"
#include "worker/client.hpp"

namespace troupe::gangs {

/// The question that takes a note to the board of that gang.
inline protocol::query query_for(object_id gang, const protocol::gang_note& note) {
  return {.about = protocol::question::gang, .id = gang, .name = codec::encode(note)};
}

/// Such as "rank 3 was lost with node b".
inline std::string describe(const protocol::rank_failure& cause) {
  return fmt::format("rank {} {}", cause.rank, cause.text);
}

/// A rank's line to its gang's board, in the job's home.
class board_line {
public:
  board_line(object_id gang, int generation, int size, int rank)
      : gang_(gang), generation_(generation), size_(size), rank_(rank) {}

  int generation() const { return generation_; }
  int rank() const { return rank_; }

  /// Fills in who it is from.
  protocol::gang_news tell(protocol::gang_note note) const {
    note.generation = generation_;
    note.size = size_;
    note.rank = rank_;
    return client_->ask<protocol::gang_news>(query_for(gang_, note));
  }

private:
  std::shared_ptr<worker::client> client_ = worker::client::current();
  object_id gang_;
  int generation_;
  int size_;
  int rank_;
};

} // namespace troupe::gangs
