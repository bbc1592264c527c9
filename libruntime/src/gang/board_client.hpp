#pragma once

#include <memory>

#include <fmt/core.h>

#include "protocol/slots.hpp"
#include "worker/client.hpp"

namespace troupe::gangs {

/// Such as "rank 3 was lost with node b".
inline std::string describe(const protocol::rank_failure& cause) {
  return fmt::format("rank {} {}", cause.rank, cause.text);
}

/// A rank's client of its gang's board, which is in the job's tracker.
class board_client {
public:
  board_client(object_id gang, int generation, int size, int rank)
      : gang_(gang), generation_(generation), size_(size), rank_(rank) {}

  int generation() const { return generation_; }
  int rank() const { return rank_; }

  /// Fills in who it is from.
  protocol::gang_news tell(protocol::gang_note note) const {
    note.generation = generation_;
    note.size = size_;
    note.rank = rank_;
    return client_->link.ask(protocol::q::gang_board{gang_, std::move(note)});
  }

private:
  std::shared_ptr<worker::client> client_ = worker::client::current();
  object_id gang_;
  int generation_;
  int size_;
  int rank_;
};

} // namespace troupe::gangs
