#include "config/cluster.hpp"

#include <algorithm>
#include <cctype>
#include <climits>
#include <map>
#include <set>

#include <fcntl.h>

#include "config/section.hpp"
#include "core/descriptor.hpp"
#include "core/text.hpp"

namespace troupe::config {
namespace {

node read_node(const toml::table& table, const std::filesystem::path& file) {
  const section unnamed(table, "[[node]]", file);
  unnamed.allow_only(
      {"name", "address", "listen", "cpus", "gpus", "store", "resources", "ssh", "max_slots"});
  const auto name = unnamed.name("name");
  if (!name)
    unnamed.refuse("name", "[[node]] needs a name");
  const section keys(table, "node " + *name, file);
  const auto where = keys.endpoint("address");
  if (!where)
    keys.refuse("address",
                fmt::format("node {} needs an address, such as \"127.0.0.1:7101\"", *name));
  if (nearby(*where).host != where->host)
    keys.refuse("address", fmt::format("no other host can reach node {} at {}; give its host as "
                                       "address, and this as listen",
                                       *name, to_string(*where)));
  return {.name = *name,
          .address = *where,
          .listen = keys.endpoint("listen").value_or(*where),
          .cpus = keys.count("cpus", limits::cpus_on_node),
          .gpus = keys.count("gpus", limits::gpus_on_node).value_or(0),
          .store = keys.size("store"),
          .resources = keys.amounts("resources"),
          .ssh = keys.label("ssh").value_or(where->host),
          .max_slots = keys.count("max_slots", limits::slots)};
}

std::vector<node> read_nodes(const toml::table& root, const std::filesystem::path& file) {
  const auto* list = root["node"].as_array();
  if (list == nullptr || !list->is_array_of_tables())
    section(root, "the file", file)
        .refuse("node", "a cluster needs at least one [[node]] table, with double brackets");
  std::vector<node> nodes;
  std::set<std::string> names;
  std::map<std::string, std::string> name_at;
  for (const auto& item : *list) {
    const auto& added = nodes.emplace_back(read_node(*item.as_table(), file));
    const section keys(*item.as_table(), "[[node]]", file);
    const auto where = to_string(added.address);
    if (!names.insert(added.name).second)
      keys.refuse("name", fmt::format("duplicate node name {}", quoted_text(added.name)));
    if (const auto [first, fresh] = name_at.emplace(where, added.name); !fresh)
      keys.refuse("address", fmt::format("nodes {} and {} have the same address, {}", first->second,
                                         added.name, where));
  }
  return nodes;
}

data_service read_data(const toml::table& table, const std::filesystem::path& file) {
  const section keys(table, "[data]", file);
  keys.allow_only({"workers", "worker_timeout", "reader_timeout", "keep_unused"});
  data_service result;
  result.workers = keys.words("workers", R"(["a", "b"])").value_or(result.workers);
  std::set<std::string_view> seen;
  for (const auto& name : result.workers)
    if (!is_node_name(name) || !seen.insert(name).second)
      keys.refuse("workers",
                  fmt::format("{} in the workers of [data] {}", quoted_name(name),
                              is_node_name(name) ? "is listed twice" : "is no node's name"));
  result.worker_timeout =
      keys.time("worker_timeout", shortest_node_timeout).value_or(result.worker_timeout);
  result.reader_timeout =
      keys.time("reader_timeout", shortest_node_timeout).value_or(result.reader_timeout);
  try {
    result.keep_unused =
        table["keep_unused"] == "forever"
            ? std::chrono::milliseconds(-1)
            : keys.time("keep_unused", shortest_node_timeout).value_or(result.keep_unused);
  } catch (const error& problem) {
    throw error(problem.what() + std::string(", or \"forever\""));
  }
  return result;
}

std::string as_folder(std::string name) {
  for (char& letter : name)
    if (!is_node_name({&letter, 1}) && letter != '-')
      letter = '_';
  return name.substr(0, NAME_MAX);
}

/// The parser takes text without quotes for a value of another type.
const char* hint_for(std::string_view complaint) {
  for (const std::string type : {"value", "decimal integer", "floating-point", "time", "boolean"})
    if (complaint.starts_with("Error while parsing " + type))
      return "; names, sizes, times and addresses need quotes";
  return "";
}

/// The parser recurses once for each part of a dotted key, so a long one would overflow the stack.
void refuse_deep_keys(std::string_view text, const std::filesystem::path& file) {
  constexpr std::size_t most_dots = 2000;
  std::size_t line = 1;
  std::size_t dots = 0;
  for (const char letter : text) {
    if (letter == '\n') {
      ++line;
      dots = 0;
    } else if (letter == '.' && ++dots > most_dots) {
      throw error(fmt::format("{}:{}: a line is over the limit of {} dots",
                              printable(file.string()), line, most_dots));
    }
  }
}

} // namespace

void refuse_wide_text(std::string_view text, const std::filesystem::path& file) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    throw error(printable(file.string()) + ": the file is UTF-16; save it as UTF-8");
}

std::optional<dashboard> parse_dashboard(std::string_view text) {
  if (text == "on" || text == "1" || text == "off" || text == "0")
    return dashboard{text == "on" || text == "1"};
  const auto where = parse_address(text);
  return where ? std::optional(dashboard{true, where}) : std::nullopt;
}

cluster parse_cluster(std::string_view text, const std::filesystem::path& file) {
  refuse_wide_text(text, file);
  refuse_deep_keys(text, file);
  toml::table root;
  try {
    root = toml::parse(text);
  } catch (const toml::parse_error& problem) {
    throw error(fmt::format("{}:{}: {}{}", printable(file.string()), problem.source().begin.line,
                            printable(problem.description()), hint_for(problem.description())));
  }
  const section top(root, "the file", file);
  top.allow_only({"cluster", "node", "data"});
  for (const auto* name : {"cluster", "data"}) {
    root.emplace<toml::table>(name);
    if (!root[name].is_table())
      top.refuse(name, fmt::format("{0} must be a table, written [{0}]", name));
  }
  const section keys(*root["cluster"].as_table(), "[cluster]", file);
  keys.allow_only({"name", "head", "state_dir", "secret_file", "node_timeout", "drain_on_stop",
                   "ssh_command", "remote_dir", "dashboard", "database", "standby"});

  cluster result;
  result.file = std::filesystem::absolute(file);
  result.name = keys.label("name").value_or("troupe");
  result.state_dir =
      (result.file.parent_path() / keys.path("state_dir").value_or("state")).lexically_normal();
  const auto secret_file = keys.path("secret_file");
  result.secret_file = secret_file ? (result.file.parent_path() / *secret_file).lexically_normal()
                                   : result.state_dir / "secret";
  result.node_timeout = std::chrono::ceil<std::chrono::seconds>(
      keys.time("node_timeout", shortest_node_timeout).value_or(result.node_timeout));
  result.drain_on_stop = keys.time("drain_on_stop", {}).value_or(result.drain_on_stop);
  result.ssh_command =
      keys.words("ssh_command", R"(["ssh", "-p", "2222"])").value_or(result.ssh_command);
  result.remote_dir =
      keys.path("remote_dir").value_or(".local/share/troupe/" + as_folder(result.name));
  if (result.remote_dir.find_first_of(":;") != std::string::npos)
    keys.refuse("remote_dir",
                "remote_dir may not hold ':' or ';', as libraries are loaded from it");
  const auto wish = root["cluster"]["dashboard"];
  const auto served = parse_dashboard(!wish               ? "on"
                                      : wish.is_boolean() ? (wish == true ? "on" : "off")
                                                          : wish.value_or(std::string()));
  if (!served)
    keys.refuse("dashboard", std::string("dashboard in [cluster] ") + dashboard_rule);
  result.dashboard = served.value_or(dashboard{});
  result.database = keys.text("database").value_or("");
  if (!result.database.empty() && !is_database_url(result.database))
    keys.refuse("database", std::string("database in [cluster] ") + database_rule);
  result.nodes = read_nodes(root, file);
  result.data = read_data(*root["data"].as_table(), file);
  result.head = keys.name("head").value_or(result.nodes.front().name);
  if (std::ranges::count(result.nodes, result.head, &node::name) == 0)
    keys.refuse("head", fmt::format("head {} is not a node; the nodes are {}",
                                    quoted_text(result.head), names_of(result.nodes)));
  if (const auto* list = root["cluster"]["standby"].as_array(); list == nullptr || !list->empty())
    result.standby = keys.words("standby", R"(["b", "c"])").value_or(result.standby);
  for (const auto& name : result.standby) {
    if (std::ranges::count(result.nodes, name, &node::name) == 0)
      keys.refuse("standby", fmt::format("standby {} is not a node; the nodes are {}",
                                         quoted_name(name), names_of(result.nodes)));
    if (name == result.head || std::ranges::count(result.standby, name) > 1)
      keys.refuse("standby", fmt::format("standby {} is {}", name,
                                         name == result.head ? "the head" : "listed twice"));
  }
  return result;
}

std::string read_config(const std::filesystem::path& file, const char* kind) {
  const auto trouble = fmt::format("cannot read {} {}", kind, printable(file.string()));
  auto text = read_all(checked(::open(file.c_str(), O_RDONLY | O_CLOEXEC), trouble).get(),
                       limits::config_bytes + 1, trouble);
  if (text.size() > limits::config_bytes)
    throw error(
        fmt::format("{}: it is over the limit of {}", trouble, format_size(limits::config_bytes)));
  return text;
}

cluster load_cluster(const std::filesystem::path& file) {
  return parse_cluster(read_config(file), file);
}

bool is_database_url(std::string_view text) {
  return text.starts_with("postgresql://") || text.starts_with("postgres://");
}

bool is_node_name(std::string_view name) {
  const auto safe = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter >= 0x80 || letter == '_' || letter == '-' ||
           letter == '.';
  };
  return !name.empty() && name.size() <= limits::name_bytes &&
         std::all_of(name.begin(), name.end(), safe) && name.front() != '.' && name.front() != '-';
}

void check_job_name(std::string_view source, std::string_view name) {
  if (!is_node_name(name) || name.size() > limits::job_name_bytes)
    throw error(fmt::format("{} is {}; a job's name has up to {} bytes, and {}", source,
                            quoted_name(name), limits::job_name_bytes, node_name_rule));
}

bool may_be_head(const cluster& all, const std::string& name) {
  return name == all.head || std::ranges::count(all.standby, name) > 0;
}

std::vector<address> head_addresses(const cluster& all) {
  std::vector<address> found;
  for (const auto& each : all.nodes)
    if (each.name == all.head)
      found.push_back(each.address);
  for (const auto& name : all.standby)
    found.push_back(node_named(all, name).address);
  return found;
}

cluster with_head(cluster all, std::size_t place) {
  if (all.file.empty())
    all.nodes = {node(all.nodes.at(place))};
  else if (place > 0)
    std::swap(all.head, all.standby.at(place - 1));
  return all;
}

void check_standbys(const cluster& all) {
  if (!all.standby.empty() && all.database.empty())
    throw error(printable(all.file.string()) + ": a standby needs the head's state in PostgreSQL; "
                                               "set database in [cluster], or TROUPE_DATABASE");
}

std::string describe_head(const cluster& all) {
  if (all.head.empty())
    return fmt::format("the cluster at its head ({})", to_string(head_addresses(all)));
  return fmt::format("cluster {} at its head, node {} ({}){}", all.name, all.head,
                     to_string(head_of(all).address), all.standby.empty() ? "" : " or a standby");
}

std::string names_of(const std::vector<node>& nodes) {
  constexpr std::size_t most_shown = 10;
  std::string names;
  for (std::size_t i = 0; i < std::min(nodes.size(), most_shown); ++i)
    names += (i == 0 ? "" : ", ") + nodes[i].name;
  return nodes.size() > most_shown ? names + ", ..." : names;
}

const node& node_named(const cluster& all, std::string_view name) {
  for (const auto& one : all.nodes)
    if (one.name == name)
      return one;
  throw error(fmt::format("{} has no node {}; its nodes are {}", printable(all.file.string()),
                          quoted_text(name), names_of(all.nodes)));
}

std::filesystem::path directory_of(const cluster& all, const node& one) {
  // A name may be one byte longer than a file's.
  if (one.name.size() > NAME_MAX)
    return all.state_dir / "long-nodes" / one.name.substr(0, 1) / ("_" + one.name.substr(1, 128)) /
           ("_" + one.name.substr(129));
  return all.state_dir / "nodes" / one.name;
}

} // namespace troupe::config
