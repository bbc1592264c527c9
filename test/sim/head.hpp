#pragma once

#include "head/head_service.hpp"
#include "sim/network.hpp"
#include "support/fake_disk.hpp"

namespace sim {

/// What outlasts the head's process.
using disk = test::fake_disk;

/// Runs `write` after the disk's delay, unless that fails, and then calls `done` with the problem
/// or with nothing. That is a step of its own, so that the head can die with a commit made and
/// nobody told.
void write_on(station& here, const action& write,
              const std::function<void(const std::string&)>& done);

/// A full disk is not always seen before a write.
std::string refusal_on(const host& machine);

/// The product's head, in a simulated node.
class head final : troupe::head::effects {
public:
  /// Make it as `here`.
  explicit head(station& here);

private:
  void tell(link_id link, protocol::outbox<protocol::from_head>& news) override {
    here_.send(link, news);
  }
  void tell(link_id link, protocol::outbox<protocol::to_tracker>& news) override {
    here_.send(link, news);
  }

  station& here_;
  troupe::head::head_service state_{*this};
  mailbox queue_{here_};
};

} // namespace sim
