#include "config/hostfile.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

#include <troupe/errors.hpp>

#include "config/cluster.hpp"
#include "core/text.hpp"

namespace troupe::config {
namespace {

constexpr std::string_view blanks = " \t\r\v\f";

/// Takes what is before the first of `ends` off `text`, and the blanks around it.
std::string_view take_word(std::string_view& text, std::string_view ends) {
  const auto skip_blanks = [&] {
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  };
  skip_blanks();
  const auto word = text.substr(0, std::min(text.find_first_of(blanks), text.find_first_of(ends)));
  text.remove_prefix(word.size());
  skip_blanks();
  return word;
}

/// Such a name cannot pass for an option of ssh's.
bool is_plain(const std::string& name) { return is_node_name(node_name_for(name)); }

int count_in(std::string_view key, std::string_view text, int most = limits::cpus_on_node) {
  const auto count = parse_count(text, most);
  if (!count)
    throw error(fmt::format("{} is {}; it must be a whole number from 0 to {}", key,
                            quoted_name(text), most));
  return *count;
}

listed_host host_in(std::string_view word) {
  listed_host one;
  const auto at = word.find('@');
  if (at != std::string_view::npos)
    one.user = word.substr(0, at);
  one.name = word.substr(at + 1);
  if (one.name.starts_with('[') && one.name.ends_with(']'))
    one.name = one.name.substr(1, one.name.size() - 2);
  if (!is_plain(one.name) || (at != std::string_view::npos && !is_plain(one.user)))
    throw error(quoted_name(word) + " is not a host's name");
  if (std::count(one.name.begin(), one.name.end(), ':') == 1)
    throw error(quoted_name(word) + " is not a host's name; give its count as slots=N");
  return one;
}

void read_settings(listed_host& one, std::string_view rest) {
  while (!rest.empty()) {
    const auto key = take_word(rest, "=");
    const auto is_any = [&](std::initializer_list<std::string_view> names) {
      return std::find(names.begin(), names.end(), key) != names.end();
    };
    const auto value = [&] {
      if (!rest.starts_with('='))
        throw error(fmt::format("{0} needs a value, as in {0}=2", key));
      rest.remove_prefix(1);
      return take_word(rest, "");
    };
    if (is_any({"slots", "cpu", "count"}))
      one.slots = count_in(key, value());
    else if (is_any({"max_slots", "max-slots", "slots_max", "slots-max"}))
      one.max_slots = count_in(key, value());
    else if (key == "port")
      one.port = count_in(key, value(), UINT16_MAX);
    else if (is_any({"username", "user-name", "user_name"}))
      one.user = host_in(value()).name;
    else
      throw error(fmt::format("unknown keyword {}; a host may have slots=N and max_slots=N",
                              quoted_name(key.empty() ? rest : key)));
  }
  if (one.slots && one.max_slots && *one.max_slots < *one.slots)
    throw error(fmt::format("max_slots={} is below slots={}", *one.max_slots, *one.slots));
  if (!one.slots)
    one.slots = one.max_slots;
}

class list_builder {
public:
  void exclude(std::string name) { excluded_.insert(std::move(name)); }

  /// A host that is named again counts one for each time that gives no count.
  void add(listed_host one) {
    const auto [place, fresh] = places_.try_emplace(one.name, hosts_.size());
    if (fresh)
      return hosts_.push_back(std::move(one));
    auto& known = hosts_[place->second];
    const auto sum = [&](int a, int b) {
      return count_in("the sum for " + one.name, std::to_string(a + b));
    };
    known.slots = sum(known.slots.value_or(1), one.slots.value_or(1));
    if (one.max_slots)
      known.max_slots = sum(known.max_slots.value_or(0), *one.max_slots);
    if (known.max_slots && known.max_slots < known.slots)
      throw error(fmt::format("the slots of {} add up to more than its max_slots", one.name));
  }

  host_list finish() {
    std::erase_if(hosts_, [&](const auto& each) { return excluded_.contains(each.name); });
    if (hosts_.empty() && (excluded_.empty() || !places_.empty()))
      throw error("it leaves no host to use");
    return {std::move(hosts_), {excluded_.begin(), excluded_.end()}};
  }

private:
  std::vector<listed_host> hosts_;
  std::map<std::string, std::size_t> places_;
  std::set<std::string> excluded_;
};

std::string_view take_until(std::string_view& text, std::string_view ends) {
  const auto part = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(part.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
  return part;
}

} // namespace

std::string node_name_for(std::string host) {
  std::ranges::replace(host, ':', '_');
  std::ranges::replace(host, '%', '_');
  return host;
}

host_list load_hostfile(const std::filesystem::path& file) {
  return parse_hostfile(read_config(file, "hostfile"), file);
}

host_list parse_hostfile(std::string_view text, const std::filesystem::path& file) {
  refuse_wide_text(text, file);
  if (constexpr std::string_view order_mark = "\xef\xbb\xbf"; text.starts_with(order_mark))
    text.remove_prefix(order_mark.size());
  list_builder all;
  std::size_t number = 0;
  try {
    while (!text.empty()) {
      ++number;
      auto line = take_until(text, "\r\n");
      line = line.substr(0, line.find('#'));
      const auto word = take_word(line, "");
      if (word.empty())
        continue;
      const bool excluded = word.starts_with('^');
      auto one = host_in(word.substr(excluded ? 1 : 0));
      read_settings(one, line);
      excluded ? all.exclude(std::move(one.name)) : all.add(std::move(one));
    }
    number = 0;
    return all.finish();
  } catch (const error& problem) {
    throw error(fmt::format("{}{}: {}", printable(file.string()),
                            number > 0 ? fmt::format(":{}", number) : "", problem.what()));
  }
}

host_list parse_host_list(std::string_view text) try {
  list_builder all;
  while (!text.empty()) {
    auto item = take_until(text, ",");
    auto word = take_word(item, "");
    if (!item.empty())
      throw error("its hosts need commas between them");
    if (word.starts_with('^')) {
      all.exclude(host_in(word.substr(1)).name);
      continue;
    }
    // An IPv6 address has a count only after brackets.
    const auto colon = word.rfind(':');
    const bool has_count = colon != std::string_view::npos && colon > 0 &&
                           (colon == word.find(':') || word[colon - 1] == ']');
    auto one = host_in(has_count ? word.substr(0, colon) : word);
    one.slots = has_count ? count_in("the count of " + one.name, word.substr(colon + 1)) : 1;
    all.add(std::move(one));
  }
  return all.finish();
} catch (const error& problem) {
  throw error(std::string("the list of hosts is wrong: ") + problem.what());
}

host_list narrow(const host_list& file, const host_list& list) {
  host_list both;
  std::ranges::set_union(file.excluded, list.excluded, std::back_inserter(both.excluded));
  for (const auto& wanted : list.hosts.empty() ? file.hosts : list.hosts) {
    const auto known = std::ranges::find(file.hosts, wanted.name, &listed_host::name);
    if (known == file.hosts.end() &&
        (!file.hosts.empty() || std::ranges::binary_search(file.excluded, wanted.name)))
      throw error(fmt::format("host {} is not one that the hostfile offers", wanted.name));
    if (std::ranges::binary_search(list.excluded, wanted.name))
      continue;
    auto& added = both.hosts.emplace_back(known != file.hosts.end() ? *known : wanted);
    added.slots = wanted.slots;
    if (added.max_slots)
      added.slots = std::min(added.slots, added.max_slots);
  }
  if (both.hosts.empty() && !file.hosts.empty())
    throw error("the list of hosts excludes all that the hostfile offers");
  return both;
}

} // namespace troupe::config
