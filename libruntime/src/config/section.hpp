#pragma once

#include <algorithm>
#include <climits>

#include <fmt/format.h>
// Compiled from its headers under a name of Troupe's own, as a program may have another version.
#define toml troupe_toml
// Some bad files break its assertions, before it reports them. With NDEBUG it would assume those.
#define TOML_ASSERT(condition) static_assert(true)
#pragma push_macro("NDEBUG")
#undef NDEBUG
#include <toml++/toml.h>
#pragma pop_macro("NDEBUG")

#include <troupe/errors.hpp>

#include "config/cluster.hpp"
#include "core/text.hpp"

namespace troupe::config {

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

  void allow_only(const std::vector<std::string_view>& keys) const {
    for (const auto& [key, unused] : table_) {
      if (std::find(keys.begin(), keys.end(), key.str()) != keys.end())
        continue;
      const auto meant = nearest(key, keys);
      refuse(key, fmt::format("unknown key {} in {}; {}", quoted_text(key), title_,
                              meant ? fmt::format("did you mean {}?", quoted_text(*meant))
                                    : fmt::format("the keys are {}", fmt::join(keys, ", "))));
    }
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

  std::optional<std::string> path(std::string_view key) const {
    auto result = text(key);
    if (result && (*result == "~" || result->starts_with("~/")))
      refuse(key, fmt::format("{} in {} starts with ~, which only a shell expands", key, title_));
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

  std::optional<std::string> name(std::string_view key) const {
    auto result = label(key);
    if (result && !is_node_name(*result))
      refuse(key, fmt::format("{} {} in {} {}", key, quoted_text(*result), title_, node_name_rule));
    return result;
  }

  std::optional<std::vector<std::string>> words(std::string_view key,
                                                std::string_view example) const {
    const auto* found = table_.get(key);
    if (found == nullptr)
      return std::nullopt;
    std::vector<std::string> all;
    if (const auto* list = found->as_array())
      std::transform(list->begin(), list->end(), std::back_inserter(all),
                     [](const toml::node& word) { return word.value_or(std::string()); });
    if (all.empty() || std::any_of(all.begin(), all.end(), [](const auto& word) {
          return word.empty() || word.find('\0') != std::string::npos;
        }))
      refuse(key,
             fmt::format("{} in {} must be a list of words, such as {}", key, title_, example));
    return all;
  }

  std::optional<std::chrono::milliseconds> time(std::string_view key,
                                                std::chrono::seconds least) const {
    const auto* found = table_.get(key);
    if (found == nullptr)
      return std::nullopt;
    const auto length = parse_duration(found->value_or(std::string()));
    if (!length || *length < least || *length > longest_duration)
      refuse(key,
             fmt::format(R"({} in {} must be a time such as "3s" or "2min", from {} s to {} h)",
                         key, title_, least.count(), longest_duration.count()));
    return length;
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
      refuse(key, fmt::format(
                      "{} {} in {} must be host:port or [ipv6]:port, with a port from 1 to 65535",
                      key, quoted_name(*written), title_));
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

} // namespace troupe::config
