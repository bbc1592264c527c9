#include "config/cluster.hpp"

#include <algorithm>
#include <cctype>
#include <climits>
#include <map>

#include <fcntl.h>
#include <fmt/format.h>
#include <toml++/toml.h>
#include <unistd.h>

#include <troupe/errors.hpp>

#include "core/descriptor.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"

namespace troupe::config {
namespace {

/// Reads typed keys from one table, and reports what is wrong with them.
class section {
public:
  section(const toml::table& table, std::string title, const std::filesystem::path& file)
      : table_(table), title_(std::move(title)), file_(file) {}

  [[noreturn]] void refuse(std::string_view key, const std::string& problem) const {
    const auto* at = table_.get(key);
    const auto line = (at != nullptr ? at->source() : table_.source()).begin.line;
    throw error(fmt::format("{}:{}: {}", printable(file_.string()), std::max(line, 1U), problem));
  }

  void allow_only(std::initializer_list<std::string_view> keys) const {
    for (const auto& [key, unused] : table_)
      if (std::find(keys.begin(), keys.end(), key.str()) == keys.end())
        refuse(key, fmt::format("unknown key {} in {}; the keys are {}", quoted_text(key), title_,
                                fmt::join(keys, ", ")));
  }

  std::optional<std::string> text(std::string_view key) const {
    const auto* found = table_.get(key);
    if (found == nullptr)
      return std::nullopt;
    auto result = found->value_exact<std::string>();
    if (!result || result->empty() || result->find('\0') != std::string::npos)
      refuse(key, fmt::format("{} in {} must be some text in quotes", key, title_));
    return result;
  }

  std::optional<std::string> label(std::string_view key) const {
    auto result = text(key);
    if (result && result->size() > limits::name_bytes)
      refuse(key, fmt::format("{} in {} is over the limit of {} bytes", key, title_,
                              limits::name_bytes));
    if (result && printable(*result) != *result)
      refuse(key, fmt::format("{} {} in {} holds a control character", key, quoted_text(*result),
                              title_));
    return result;
  }

  /// A node's name becomes a file name and a command's argument, so it keeps to safe characters.
  std::optional<std::string> name(std::string_view key) const {
    auto result = label(key);
    if (!result)
      return result;
    const auto safe = [](unsigned char letter) {
      return std::isalnum(letter) != 0 || letter >= 0x80 || letter == '_' || letter == '-' ||
             letter == '.';
    };
    if (!std::all_of(result->begin(), result->end(), safe) || result->front() == '.' ||
        result->front() == '-')
      refuse(key, fmt::format("{} {} in {} may hold only letters, digits, '_', and after the "
                              "start '-' and '.'",
                              key, quoted_text(*result), title_));
    return result;
  }

  std::optional<int> count(std::string_view key, int most) const {
    const auto* found = table_.get(key);
    if (found == nullptr)
      return std::nullopt;
    const auto number = found->value_exact<std::int64_t>();
    if (!number || *number < 0 || *number > most)
      refuse(key, fmt::format("{} in {} must be a whole number from 0 to {}, without quotes",
                              printable(key), title_, most));
    return static_cast<int>(*number);
  }

  std::optional<std::uint64_t> size(std::string_view key) const {
    const auto* found = table_.get(key);
    if (found == nullptr)
      return std::nullopt;
    const auto bytes =
        parse_size(found->is_integer() ? std::to_string(found->value_or(std::int64_t{0}))
                                       : found->value_or(std::string()));
    if (!bytes || *bytes > largest_store)
      refuse(key, fmt::format("{} in {} must be a size such as \"2GiB\", up to {}", key, title_,
                              format_size(largest_store)));
    return bytes;
  }

  std::optional<address> endpoint(std::string_view key) const {
    const auto written = text(key);
    if (!written)
      return std::nullopt;
    auto parsed = parse_address(*written);
    if (!parsed)
      refuse(key, fmt::format("{} {} in {} must be host:port, with a port from 1 to 65535", key,
                              quoted_text(written->substr(0, limits::name_bytes)), title_));
    return parsed;
  }

  resource_map amounts(std::string_view key) const {
    resource_map result;
    const auto* found = table_.get(key);
    if (found == nullptr)
      return result;
    if (!found->is_table())
      refuse(key, fmt::format("{} in {} must be a table such as {{ ssd = 1 }}", key, title_));
    const section inner(*found->as_table(), "the resources of " + title_, file_);
    for (const auto& [name, unused] : *found->as_table()) {
      if (name.empty() || name.length() > limits::name_bytes)
        inner.refuse(name, fmt::format("a resource's name in {} must have 1 to {} bytes", title_,
                                       limits::name_bytes));
      if (name == "cpus" || name == "gpus")
        inner.refuse(name,
                     fmt::format("{} is a key of {} itself, not a resource", name.str(), title_));
      result.emplace(name.str(), inner.count(name, INT_MAX).value_or(0));
    }
    return result;
  }

private:
  const toml::table& table_;
  std::string title_;
  const std::filesystem::path& file_;
};

node read_node(const toml::table& table, const std::filesystem::path& file) {
  const section unnamed(table, "[[node]]", file);
  unnamed.allow_only({"name", "address", "listen", "cpus", "gpus", "store", "resources"});
  const auto name = unnamed.name("name");
  if (!name)
    unnamed.refuse("name", "[[node]] needs a name");
  const section keys(table, "node " + *name, file);
  const auto where = keys.endpoint("address");
  if (!where)
    keys.refuse("address",
                fmt::format("node {} needs an address, such as \"127.0.0.1:7101\"", *name));
  return {.name = *name,
          .address = *where,
          .listen = keys.endpoint("listen").value_or(*where),
          .cpus = keys.count("cpus", limits::cpus_on_node),
          .gpus = keys.count("gpus", limits::gpus_on_node).value_or(0),
          .store = keys.size("store"),
          .resources = keys.amounts("resources")};
}

std::vector<node> read_nodes(const toml::table& root, const std::filesystem::path& file) {
  const auto* list = root["node"].as_array();
  if (list == nullptr || !list->is_array_of_tables())
    section(root, "the file", file)
        .refuse("node", "a cluster needs at least one [[node]] table, with double brackets");
  std::vector<node> nodes;
  std::map<std::string, std::string> address_of;
  std::map<std::string, std::string> name_at;
  for (const auto& item : *list) {
    const auto& added = nodes.emplace_back(read_node(*item.as_table(), file));
    const section keys(*item.as_table(), "[[node]]", file);
    const auto where = to_string(added.address);
    if (!address_of.emplace(added.name, where).second)
      keys.refuse("name", fmt::format("duplicate node name {}", quoted_text(added.name)));
    if (const auto [first, fresh] = name_at.emplace(where, added.name); !fresh)
      keys.refuse("address", fmt::format("nodes {} and {} have the same address, {}", first->second,
                                         added.name, where));
  }
  return nodes;
}

std::string names_of(const std::vector<node>& nodes) {
  constexpr std::size_t most_shown = 10;
  std::string names;
  for (std::size_t i = 0; i < std::min(nodes.size(), most_shown); ++i)
    names += (i == 0 ? "" : ", ") + nodes[i].name;
  return nodes.size() > most_shown ? names + ", ..." : names;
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

cluster parse_cluster(std::string_view text, const std::filesystem::path& file) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    throw error(printable(file.string()) + ": the file is UTF-16; save it as UTF-8");
  refuse_deep_keys(text, file);
  toml::table root;
  try {
    root = toml::parse(text);
  } catch (const toml::parse_error& problem) {
    throw error(fmt::format("{}:{}: {}", printable(file.string()), problem.source().begin.line,
                            printable(problem.description())));
  }
  const section top(root, "the file", file);
  top.allow_only({"cluster", "node"});
  root.emplace<toml::table>("cluster");
  if (!root["cluster"].is_table())
    top.refuse("cluster", "cluster must be a table, written [cluster]");
  const section keys(*root["cluster"].as_table(), "[cluster]", file);
  keys.allow_only({"name", "head", "state_dir"});

  cluster result;
  result.file = std::filesystem::absolute(file);
  result.name = keys.label("name").value_or("troupe");
  result.state_dir =
      (result.file.parent_path() / keys.text("state_dir").value_or("state")).lexically_normal();
  result.nodes = read_nodes(root, file);
  result.head = keys.name("head").value_or(result.nodes.front().name);
  if (std::none_of(result.nodes.begin(), result.nodes.end(),
                   [&](const node& one) { return one.name == result.head; }))
    keys.refuse("head", fmt::format("head {} is not a node; the nodes are {}",
                                    quoted_text(result.head), names_of(result.nodes)));
  return result;
}

cluster load_cluster(const std::filesystem::path& file) {
  const auto trouble = "cannot read config " + printable(file.string());
  const auto source = checked(::open(file.c_str(), O_RDONLY | O_CLOEXEC), trouble);
  std::string text(limits::config_bytes + 1, '\0');
  std::size_t size = 0;
  for (ssize_t got = 1; got != 0 && size < text.size(); size += static_cast<std::size_t>(got))
    if (got = ::read(source.get(), text.data() + size, text.size() - size); got < 0)
      throw_errno(trouble);
  if (size > limits::config_bytes)
    throw error(
        fmt::format("{}: it is over the limit of {}", trouble, format_size(limits::config_bytes)));
  return parse_cluster({text.data(), size}, file);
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
