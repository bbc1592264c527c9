#include "node/head_services.hpp"

#include "coordination/coordination_actor.hpp"
#include "data/dispatcher_actor.hpp"
#include "durable/migration.hpp"
#include "durable/registry_actor.hpp"
#include "head/head_actor.hpp"
#include "node/backup.hpp"

namespace troupe::node {

head_services::head_services(const config::cluster& cluster, const head_seat& seat)
    : files(seat), records(*files.jobs, cluster.node_timeout), cluster_(cluster),
      data_(data::rules_of(cluster)) {
  durable::migrate(*files.actors);
  files.coordination->read_all([this](auto key, auto value) { coordination_.load(key, value); });
  files.data->read_all([this](auto key, auto value) { data_.load(key, value); });
}

void head_services::start(net::network& net,
                          std::function<std::filesystem::path(const std::string&)> path_of) {
  std::vector<std::string> names(cluster_.nodes.size());
  std::ranges::transform(cluster_.nodes, names.begin(), &config::node::name);
  coordinator::start_service(net, coordination_, *files.coordination);
  data::start_dispatcher(net, data_, *files.data);
  head::start_head(net, names);
  durable::start_registry(
      net, {*files.actors, {cluster_.database, names}, &files.programs, std::move(path_of)});
}

storage::row_source head_services::rows_for(take_backup) {
  return std::bind_front(&snapshot::read_all, std::make_shared<snapshot>(files));
}

storage::row_source head_services::rows_for(const read_state& wanted) {
  return [&state = *files.actors, wanted](const storage::table::visitor& visit) {
    state.read_in_turns(
        [&](auto key, auto value) { visit(key, wanted.keys_only ? std::string_view() : value); },
        wanted.prefix);
  };
}

std::vector<std::string> head_services::troubles() {
  std::vector<std::string> all;
  for (const auto* each : files.all())
    all.push_back(each->trouble());
  all.push_back(files.programs.trouble());
  return all;
}

} // namespace troupe::node
