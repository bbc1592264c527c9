#include "worker/checkpoint.hpp"

#include <fmt/core.h>

#include <troupe/errors.hpp>

#include "core/limits.hpp"
#include "worker/pieces.hpp"

namespace troupe::worker {

using namespace std::chrono_literals;

namespace {

constexpr std::string_view magic = "troupeck";
/// About what the tracker logs for a call, besides its arguments.
constexpr std::uint64_t entry_bytes = 48;

} // namespace

void write_checkpoint(function_id constructor, const void* state, detail::writer& out,
                      bool portable) {
  out.copy(magic.data(), magic.size());
  out.number(checkpoint_version);
  out.number(portable ? no_function : constructor);
  find_function(constructor)->save(state, out);
  out.number(digest_of(out));
}

void* read_checkpoint(function_id constructor, std::string_view bytes) {
  constexpr std::size_t header = magic.size() + sizeof checkpoint_version + sizeof constructor;
  if (!bytes.starts_with(magic) || bytes.size() < header + sizeof(std::uint64_t))
    throw error("it is not a checkpoint");
  const auto body = bytes.substr(0, bytes.size() - sizeof(std::uint64_t));
  detail::reader in(body);
  in.take(magic.size());
  const auto version = in.number<std::uint32_t>();
  if (version == 0 || version > checkpoint_version)
    throw error(fmt::format("its format is version {}, and this release reads up to {}", version,
                            checkpoint_version));
  in.is_version_1 = version == 1;
  if (detail::reader(bytes.substr(body.size())).number<std::uint64_t>() != digest_of(body))
    throw error("its checksum is wrong");
  const auto maker = in.number<function_id>();
  if (maker != constructor && maker != no_function)
    throw error("it is of another type of actor");
  const auto& type = *find_function(constructor);
  void* state = type.load(in);
  // Another executable's code may have written it.
  if (maker != no_function || in.empty())
    return state;
  type.destroy(state);
  throw error("its type reads less than was saved");
}

void checkpoint_policy::constructed(std::uint64_t argument_bytes, std::chrono::nanoseconds took) {
  log_bytes_ += entry_bytes + argument_bytes;
  replay_time_ += took;
}

void checkpoint_policy::called(std::uint64_t argument_bytes, std::chrono::nanoseconds took) {
  constructed(argument_bytes, took);
  ++calls_;
}

bool checkpoint_policy::due(bool batch_ends, instant now) const {
  if (every_ > 0)
    return calls_ >= every_;
  if (batch_ends && state_bytes_ <= small_state)
    return true;
  const bool outgrown = log_bytes_ >= 2 * state_bytes_ && (batch_ends || log_bytes_ >= limits::mib);
  return (outgrown || replay_time_ >= 1s) && now >= not_before_;
}

void checkpoint_policy::tried(bool kept, instant from, instant to) {
  not_before_ = to + 9 * (to - from);
  if (!kept)
    return;
  calls_ = log_bytes_ = 0;
  replay_time_ = {};
}

} // namespace troupe::worker
