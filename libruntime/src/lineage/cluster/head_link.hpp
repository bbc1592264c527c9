#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/time.hpp"
#include "protocol/batch.hpp"

namespace troupe::lineage {

/// A tracker's requests to the head. Each is kept until it is answered, and sent again, in order,
/// by every new link. Does no I/O and reads no clock.
class head_link {
public:
  /// The records for the present link. Those added while there is no link are dropped.
  protocol::outbox<protocol::to_head> out;

  std::optional<link_id> link() const { return link_; }
  /// Why the head cannot store anything, if so.
  const std::string& trouble() const { return trouble_; }
  bool answers() const { return link_ && trouble_.empty(); }
  bool idle() const { return requests_.empty(); }
  bool was_used() const { return last_number_ > 0; }

  void reached(link_id link, std::string trouble, instant now);
  void lost(instant now);

  void send(protocol::request asked, instant now);
  /// Ends a request. False if that request was not waiting for an answer.
  bool finish(task_id id);
  /// Confirms the requests that have finished.
  void confirm();
  /// Finishes and gives those that have waited too long for a head that does not answer.
  std::vector<task_id> expire(instant now);

private:
  struct pending {
    protocol::request asked;
    std::uint64_t bytes;
    instant since;
  };

  void send_more();

  std::optional<link_id> link_;
  std::string trouble_;
  instant silent_since_{};
  std::map<std::uint64_t, pending> requests_;
  id_map<std::uint64_t> numbers_;
  std::uint64_t last_number_ = 0;
  /// The number of the last request sent by the present link, and the size of the unanswered ones.
  std::uint64_t last_sent_ = 0;
  std::uint64_t bytes_sent_ = 0;
  std::vector<task_id> unconfirmed_;
};

} // namespace troupe::lineage
