// `node`, for a node of the config or one that joins by the head's address.
#include <climits>
#include <sstream>

#include "core/machine.hpp"
#include "flags.hpp"
#include "node/daemon.hpp"
#include "verbs.hpp"

namespace troupe::cli {
namespace {

/// Either part may be left out.
config::address address_in(const setting& given) {
  const auto& text = given.text;
  if (!text)
    return {};
  if (const auto whole = config::parse_address(*text))
    return *whole;
  if (const auto port =
          text->starts_with(':') ? config::parse_address("any" + *text) : std::nullopt)
    return {{}, port->port};
  if (const auto host = config::parse_address(*text + ":1"))
    return {host->host, 0};
  refuse(given.source, *text, "must be host:port, host or :port, with an IPv6 host in brackets");
}

resource_map resources_in(const setting& list) {
  resource_map all;
  std::istringstream items(list.text.value_or(""));
  for (std::string item; std::getline(items >> std::ws, item, ',');) {
    const auto name = item.substr(0, item.find('='));
    const auto amount =
        name != item ? parse_count(item.substr(name.size() + 1), INT_MAX) : std::nullopt;
    if (!amount || name.empty() || name.size() > limits::name_bytes || name == "cpus" ||
        name == "gpus")
      refuse(list.source, list.text.value_or(""),
             "must be a list such as ssd=1,licence=4, without cpus and gpus");
    all[name] = *amount;
  }
  return all;
}

config::node joining_node(const config::cluster& cluster, const setting& name,
                          const node_flags& flags) {
  config::node self{
      .name = name.text.value_or(host_name()),
      .address = address_in({flags.address, "--address", "TROUPE_ADDRESS"}),
      .cpus = setting(flags.cpus, "--cpus", "TROUPE_CPUS").count(limits::cpus_on_node),
      .gpus = setting(flags.gpus, "--gpus", "TROUPE_GPUS").count(limits::gpus_on_node).value_or(0),
      .resources = resources_in({flags.resources, "--resources", "TROUPE_RESOURCES"}),
      .max_slots =
          setting(flags.max_slots, "--max-slots", "TROUPE_MAX_SLOTS").count(limits::slots)};
  if (!config::is_node_name(self.name))
    refuse(name.text ? name.source : "this host's name", self.name, config::node_name_rule);
  const setting listen(flags.listen, "--listen", "TROUPE_LISTEN");
  self.listen = listen.text ? address_in(listen) : self.address;
  // A node of a cluster on loopback opens no port to other hosts.
  if (const auto& head = head_of(cluster).address.host;
      self.listen.host.empty() && config::is_loopback(head))
    self.listen.host = head;
  if (self.address.host.empty() && config::nearby(self.listen).host == self.listen.host)
    self.address.host = self.listen.host;
  if (self.listen.port == 0)
    self.listen.port = self.address.port;
  if (const setting store(flags.store, "--store", "TROUPE_STORE"); store.text) {
    self.store = parse_size(*store.text);
    if (!self.store || *self.store > config::largest_store)
      refuse(store.source, *store.text,
             "must be a size such as 2GiB, up to " + format_size(config::largest_store));
  }
  return self;
}

} // namespace

void run_node(config::cluster cluster, const node_flags& flags) {
  if (const setting time(flags.drain_on_stop, "--drain-on-stop", "TROUPE_DRAIN_ON_STOP"); time.text)
    cluster.drain_on_stop = time_in(time.source, *time.text);
  if (const setting time(flags.node_timeout, "--node-timeout", "TROUPE_NODE_TIMEOUT"); time.text)
    cluster.node_timeout = std::chrono::ceil<std::chrono::seconds>(
        time_in(time.source, *time.text, config::shortest_node_timeout));
  const setting name(flags.name, "--name", "TROUPE_NAME");
  if (cluster.file.empty())
    return node::run_daemon(cluster, joining_node(cluster, name, flags));
  if (flags.address || flags.listen || flags.cpus || flags.gpus || flags.store || flags.resources ||
      flags.max_slots)
    throw error(
        "a node of a config gets its address and resources there; give --head to join without one");
  if (!name.text)
    throw error("give --name to say which node of " + printable(cluster.file.string()) +
                " this is, or --head to join without a config");
  node::run_daemon(cluster, node_named(cluster, *name.text));
}

} // namespace troupe::cli
