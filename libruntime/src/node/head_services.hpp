#pragma once

#include "coordination/service.hpp"
#include "data/dispatch.hpp"
#include "net/network.hpp"
#include "node/head_files.hpp"
#include "node/record_server.hpp"
#include "node/survey.hpp"

namespace troupe::node {

/// The stored services that only the head has, and the reading of their state for others.
class head_services {
public:
  /// Loads them, and migrates what an earlier release has stored. Throws `error`.
  head_services(const config::cluster& cluster, const head_seat& seat);

  /// `path_of` gives the folder of a program that a job has brought. The network must stop before
  /// this ends.
  void start(net::network& net, std::function<std::filesystem::path(const std::string&)> path_of);
  storage::row_source rows_for(take_backup);
  storage::row_source rows_for(const read_state& wanted);
  /// Why each of its files cannot be written. Some are empty.
  std::vector<std::string> troubles();

  head_files files;
  record_server records;

private:
  const config::cluster& cluster_;
  coordinator::service coordination_;
  data::dispatch data_;
};

} // namespace troupe::node
