#include "node/submission_store.hpp"

#include "protocol/durable_parts.hpp"
#include "storage/program_rows.hpp"

namespace troupe::node {
namespace {

using namespace protocol;

std::string key_of(const std::string& name) { return 'S' + name; }
std::string prefix_of_output(const std::string& name) { return 'O' + name + '\0'; }
std::string prefix_of_program(const std::string& name) { return 'X' + name + '\0'; }

/// A row's key has the offset of its end, so those after an offset are the ones that follow it.
std::string key_of_output(const std::string& name, std::uint64_t end) {
  auto key = prefix_of_output(name);
  append_to_key(key, end);
  return key;
}

std::uint64_t end_of_output(const row& stored) {
  return number_in_key(stored.key, stored.key.size() - sizeof(std::uint64_t));
}

} // namespace

std::vector<submission> submission_store::load() {
  std::vector<submission> all;
  rows_.read_in_turns(
      [&](auto, std::string_view value) { all.push_back(codec::decode<submission>(value)); }, "S");
  // A head that has died in the middle of `add` has left a part of a program.
  if (std::ranges::count(all, 0, &submission::ended) == 0) {
    const std::lock_guard lock(rows_.in_use);
    if (rows_.has_prefix("X"))
      rows_.commit(epoch::head, {{"X", std::nullopt, true}});
  }
  return all;
}

void submission_store::add(const submission& made, const std::filesystem::path& programs) {
  const auto& name = made.name();
  const storage::program_rows program(programs, made.order.plan.program.executable);
  rows_.commit_in_turn({{prefix_of_program(name), std::nullopt, true}});
  program.read_all([&](std::string_view key, std::string_view bytes) {
    if (const auto problem = rows_.refusal(bytes.size()); !problem.empty())
      throw error(problem);
    rows_.commit_in_turn({{prefix_of_program(name) += key, std::string(bytes)}});
  });
  rows_.commit_in_turn(
      {{prefix_of_output(name), std::nullopt, true}, {key_of(name), codec::encode(made)}});
}

submission submission_store::update(submission changed, const std::vector<printed>& output,
                                    std::vector<change> changes) {
  const auto name = changed.name();
  const std::lock_guard lock(rows_.in_use);
  if (!output.empty()) {
    auto bytes = codec::encode(output);
    changed.output_end += bytes.size();
    changes.push_back({key_of_output(name, changed.output_end), std::move(bytes)});
  }
  if (const auto kept = changed.output_end - changed.output_begin;
      kept > limits::submitted_output_bytes) {
    const range oldest{.prefix = prefix_of_output(name),
                       .most_bytes = kept - limits::submitted_output_bytes};
    for (const auto found = rows_.scan({&oldest, 1}); const auto& each : found.front()) {
      changes.push_back({each.key});
      changed.output_begin = end_of_output(each);
    }
  }
  if (changed.ended != 0) {
    changes.push_back({prefix_of_program(name), std::nullopt, true});
    // They may hold passwords.
    changed.order.plan.variables.clear();
  }
  changes.push_back({key_of(name), codec::encode(changed)});
  rows_.commit(epoch::head, changes);
  return changed;
}

void submission_store::erase(const std::string& name) {
  rows_.commit_in_turn({{key_of(name)}, {prefix_of_output(name), std::nullopt, true}});
}

void submission_store::unpack_program(const submission& of, const std::filesystem::path& programs) {
  const auto prefix = prefix_of_program(of.name());
  storage::unpack_program(programs, of.order.plan.program.executable, [&](const auto& visit) {
    rows_.read_in_turns(
        [&](std::string_view key, auto bytes) { visit(key.substr(prefix.size()), bytes); }, prefix);
  });
}

job_output submission_store::read(const submission& of, std::uint64_t from) {
  job_output found{.is_known = true, .has_gap = from < of.output_begin, .next = from};
  if (from < of.output_end) {
    const range next{.prefix = prefix_of_output(of.name()),
                     .after = key_of_output(of.name(), from),
                     .most_bytes = limits::mib};
    const std::lock_guard lock(rows_.in_use);
    for (const auto rows = rows_.scan({&next, 1}); const auto& each : rows.front()) {
      std::ranges::move(codec::decode<std::vector<printed>>(each.value),
                        std::back_inserter(found.parts));
      found.next = end_of_output(each);
    }
  }
  if (of.ended != 0 && found.next >= of.output_end) {
    found.status = of.status;
    found.problem = of.problem;
  }
  return found;
}

} // namespace troupe::node
