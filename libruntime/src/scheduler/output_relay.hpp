#pragma once

#include "scheduler/node_context.hpp"

namespace troupe::scheduler {

/// Passes what workers print on to their drivers, in whole lines and no faster than it is printed
/// there.
class output_relay {
public:
  explicit output_relay(node_context& node) : node_(node) {}

  /// False if that stream of the driver has lost its reader.
  bool printed(link_id worker, protocol::output&& text);
  /// Passes on the worker's unfinished lines too.
  void release_output(client& worker, instant unchanged_since = instant::max());
  void on(job& from, protocol::output_printed&& record);
  void on(client& from, protocol::log_line&& record);

private:
  void pass_output(job& owner, const protocol::output& text);
  void pause_or_resume(job& owner);

  node_context& node_;
};

} // namespace troupe::scheduler
