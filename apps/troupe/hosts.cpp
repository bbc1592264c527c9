#include "hosts.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <troupe/errors.hpp>

#include "core/machine.hpp"
#include "core/text.hpp"
#include "verbs.hpp"

namespace troupe::cli {
namespace {

bool means_here(const std::string& host) { return host == "localhost" || host == host_name(); }

/// The embedded node has no address.
bool is_on(const config::node& node, const std::string& host) {
  const auto& own = node.address.host;
  return own == host || node.ssh.substr(node.ssh.find('@') + 1) == host ||
         (own.empty() ? means_here(host) || config::is_loopback(host)
                      : means_here(host) && (means_here(own) || config::is_loopback(own)));
}

std::vector<std::string> nodes_meant(const std::string& host,
                                     const std::vector<config::node>& nodes) {
  std::vector<std::string> names;
  for (const auto& each : nodes) {
    if (each.name == host)
      return {host};
    if (is_on(each, host))
      names.push_back(each.name);
  }
  return names;
}

std::string node_table(const config::listed_host& one, int port, bool has_other_hosts) {
  // Other hosts must be able to reach it.
  const auto reached = has_other_hosts && config::is_loopback(one.name) ? host_name() : one.name;
  auto text =
      fmt::format("\n[[node]]\nname = \"{}\"\naddress = \"{}\"\n", config::node_name_for(one.name),
                  to_string(config::address{reached, static_cast<std::uint16_t>(port)}));
  if (one.slots)
    text += fmt::format("cpus = {}\n", *one.slots);
  if (one.max_slots)
    text += fmt::format("max_slots = {}\n", *one.max_slots);
  const auto user = one.user.empty() ? "" : one.user + '@';
  if (one.port != 0)
    text += fmt::format("ssh = \"ssh://{}{}\"\n", user,
                        to_string(config::address{one.name, static_cast<std::uint16_t>(one.port)}));
  else if (!user.empty())
    text += fmt::format("ssh = \"{}{}\"\n", user, one.name);
  return text;
}

} // namespace

std::optional<config::host_list> hosts_in(const host_flags& flags) {
  auto file = flags.hostfile ? std::optional(config::load_hostfile(*flags.hostfile)) : std::nullopt;
  if (!flags.list)
    return file;
  const auto list = config::parse_host_list(*flags.list);
  return file ? narrow(*file, list) : list;
}

std::vector<host> match_hosts(const config::host_list& wanted,
                              const std::vector<config::node>& nodes) {
  std::vector<host> all;
  if (wanted.hosts.empty())
    std::transform(nodes.begin(), nodes.end(), std::back_inserter(all),
                   [](const auto& each) { return host{each.name}; });
  for (const auto& each : wanted.hosts) {
    const auto names = nodes_meant(each.name, nodes);
    if (names.empty())
      throw error(nodes.size() == 1 && nodes.front().address.host.empty()
                      ? fmt::format("host {} is not this machine, and there is no cluster; give "
                                    "--config, or start one with `troupe up --hostfile`",
                                    each.name)
                      : fmt::format("host {} is not a node of the cluster, which has {}", each.name,
                                    config::names_of(nodes)));
    if (names.size() > 1)
      throw error(fmt::format("host {} has the nodes {}; name those in its place", each.name,
                              fmt::join(names, ", ")));
    all.push_back({names.front(), each.slots, each.max_slots});
  }
  for (const auto& each : wanted.excluded)
    for (const auto& name : nodes_meant(each, nodes))
      std::erase_if(all, [&](const host& one) { return one.name == name; });
  if (all.empty())
    throw error("every node is excluded");
  return all;
}

void write_config_for(const config::host_list& wanted, int port,
                      const std::filesystem::path& file) {
  if (wanted.hosts.empty())
    throw error("no host is named, only some to exclude");
  const bool has_other_hosts = std::ranges::any_of(
      wanted.hosts, [](const auto& each) { return !config::is_loopback(each.name); });
  std::string text = "[cluster]\nname = \"troupe\"   # its head is the first node\n";
  for (const auto& each : wanted.hosts)
    text += node_table(each, port, has_other_hosts);
  config::parse_cluster(text, file);
  if (!write_if_absent(file, text) && config::read_config(file) != text)
    throw error(printable(file.string()) +
                " describes another cluster than those hosts; name a new "
                "file with --config, or leave the hosts out to use it");
}

} // namespace troupe::cli
