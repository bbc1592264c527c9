#include "coordination_verbs.hpp"

#include <climits>

#include <unistd.h>

#include <troupe/coordination.hpp>

#include "coordination/limits.hpp"
#include "core/machine.hpp"
#include "core/text.hpp"
#include "flags.hpp"
#include "output.hpp"

namespace troupe::cli {
namespace {

coordination::client connect(const config::choice& where) {
  const auto file = config::choose_coordinator(where) ? where.file : default_config;
  return coordination::client({file, where.head, where.secret_file});
}

duration timeout_in(const coordination_flags& flags) {
  // Zero would set no limit.
  return flags.timeout
             ? std::max(time_in("--timeout", *flags.timeout), std::chrono::milliseconds(1))
             : duration();
}

void print_bytes(const std::string& bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size() ||
      std::fflush(stdout) != 0)
    throw_errno("cannot write the output");
}

void list_keys(const coordination::key_store& keys, const std::string& directory,
               const coordination::call_options& how, bool as_json) {
  if (as_json) {
    auto all = json::object();
    for (const auto& [key, value] : keys.list(directory, how))
      all[key] = value;
    return print_json(all);
  }
  std::string lines;
  for (const auto& key : keys.names(directory, how))
    lines += printable(key) + '\n';
  print_bytes(lines);
}

int own_number(const char* flag, const std::optional<std::string>& given, const char* variable,
               int least) {
  if (const auto number = setting(given, flag, variable).count(limits::group_members, least))
    return *number;
  throw error(fmt::format("give {} or set {}, as `troupe launch` does", flag, variable));
}

} // namespace

void kv(const config::choice& where, const coordination_flags& flags,
        const std::vector<std::string>& operands, bool json) {
  const auto action = operands.empty() ? "" : operands[0];
  if (action != "put" && action != "get" && action != "list" && action != "delete")
    throw usage_error("kv needs put, get, list or delete");
  if (operands.size() < (action == "list" ? 1U : 2U))
    throw usage_error(action + " needs a key");
  if (const std::size_t most = action == "put" ? 3 : 2; operands.size() > most)
    throw usage_error(quoted_name(operands[most]) + " is one argument too many");
  if ((flags.replace && action != "put") || ((flags.no_wait || flags.raw) && action != "get"))
    throw usage_error("--replace is for put alone, and --no-wait and --raw for get");
  const coordination::call_options how{timeout_in(flags)};
  const auto key = operands.size() > 1 ? operands[1] : "/";
  auto value = operands.size() > 2 ? operands[2]
               : action == "put"
                   ? read_all(STDIN_FILENO, limits::key_value_bytes + 1, "cannot read the value")
                   : "";
  const auto service = connect(where);
  // A launch's own group is made by whoever needs it first.
  if (flags.group && flags.group == environment("TROUPE_GROUP"))
    service.launched_member(how);
  const auto keys = flags.group ? service.group(*flags.group).keys() : service.keys();
  if (action == "put")
    flags.replace ? keys.replace(key, std::move(value), how)
                  : keys.insert(key, std::move(value), how);
  else if (action == "get")
    print_bytes((flags.no_wait ? keys.try_get(key, how) : keys.get(key, how)) +
                (flags.raw ? "" : "\n"));
  else if (action == "list")
    list_keys(keys, key, how, json);
  else
    keys.erase(key, how);
}

void barrier(const config::choice& where, const coordination_flags& flags,
             const std::vector<std::string>& operands) {
  if (operands.size() != 1)
    throw usage_error("barrier needs one id");
  const int size = own_number("--size", flags.size, "TROUPE_SIZE", 1);
  const int rank = own_number("--rank", flags.rank, "TROUPE_RANK", 0);
  const auto generation = count_in("--generation", flags.generation, INT_MAX).value_or(0);
  const auto timeout = timeout_in(flags);
  const auto service = connect(where);
  const auto launch = environment("TROUPE_GROUP");
  const auto all =
      service.group(flags.group.value_or(launch.value_or(fmt::format("ranks-{}", size))));
  if (launch && flags.group.value_or(*launch) == *launch && !flags.size && !flags.rank)
    service.launched_member({timeout});
  else
    all.create({.jobs = {{coordination::ranks_job, size}}}, {timeout});
  all.member({coordination::ranks_job, rank})
      .barrier(operands[0],
               {.generation = static_cast<std::uint64_t>(generation), .timeout = timeout});
}

void groups(const config::choice& where, const coordination_flags& flags, bool as_json) {
  const auto service = connect(where);
  if (flags.remove)
    return service.group(*flags.remove).remove();
  table rows{{"GROUP", "MEMBERS", "CONNECTED", "FAILED", "WAITING CALLS"}};
  auto all = json::array();
  for (const auto& each : service.groups()) {
    rows.push_back({printable(each.name), std::to_string(each.members),
                    std::to_string(each.connected), std::to_string(each.failed),
                    std::to_string(each.waiting)});
    all.push_back({{"name", each.name},
                   {"members", each.members},
                   {"connected", each.connected},
                   {"failed", each.failed},
                   {"waiting", each.waiting}});
  }
  as_json ? print_json(all) : print_rows(rows);
}

} // namespace troupe::cli
