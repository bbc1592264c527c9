#include "worker/checkpoint.hpp"

#include <fmt/core.h>

#include <troupe/errors.hpp>

#include "core/codec.hpp"
#include "core/limits.hpp"
#include "worker/pieces.hpp"

namespace troupe::worker {

using namespace std::chrono_literals;

namespace {

constexpr std::string_view magic = "troupeck";
constexpr std::size_t header = magic.size() + sizeof checkpoint_version + sizeof(function_id);
/// About what the tracker logs for a call, besides its arguments.
constexpr std::uint64_t entry_bytes = 48;

void add_trailer(detail::writer& out, std::string_view bytes) {
  out.copy(bytes.data(), bytes.size());
  out.number(static_cast<std::uint32_t>(bytes.size()));
}

std::string_view cut_trailer(std::string_view& body) {
  const auto cut = [&](std::size_t count) {
    if (count > body.size())
      throw error("its end is damaged");
    body.remove_suffix(count);
    return std::string_view(body.data() + body.size(), count);
  };
  return cut(detail::reader(cut(sizeof(std::uint32_t))).number<std::uint32_t>());
}

void save_with_shapes(const detail::function_info& type, const void* state, detail::writer& out) {
  detail::shape_table shapes;
  shapes.add(type.state());
  out.shapes = &shapes;
  type.save(state, out);
  out.shapes = nullptr;
  add_trailer(out, codec::encode(shapes.all()));
}

/// All but its checksum.
std::string_view body_of(std::string_view checkpoint) {
  if (!checkpoint.starts_with(magic) || checkpoint.size() < header + sizeof(std::uint64_t))
    throw error("it is not a checkpoint");
  return checkpoint.substr(0, checkpoint.size() - sizeof(std::uint64_t));
}

void* load_whole(const detail::function_info& type, detail::reader& in) {
  void* state = type.load(in);
  if (in.empty())
    return state;
  type.destroy(state);
  throw error("its type reads less than was saved");
}

void* load_with_shapes(const detail::function_info& type, std::string_view body,
                       detail::shape_changes* changes) {
  detail::shape_matcher shapes(shapes_in(cut_trailer(body)));
  const detail::shape_match whole{.own = nullptr,
                                  .stored_kind = detail::shape_kind::wrapper,
                                  .stored_size = detail::variable_size,
                                  .parts = {{&shapes.match_state(type.state()), 0, 0}}};
  detail::reader in(body);
  in.take(header);
  in.shapes = &shapes;
  in.inside = &whole;
  void* state = load_whole(type, in);
  if (changes != nullptr)
    *changes = shapes.changes();
  return state;
}

} // namespace

void write_checkpoint(function_id constructor, const void* state, detail::writer& out,
                      bool portable, std::string_view directory) {
  out.copy(magic.data(), magic.size());
  out.number(checkpoint_version);
  out.number(portable ? no_function : constructor);
  const auto& type = *find_function(constructor);
  portable ? save_with_shapes(type, state, out) : type.save(state, out);
  add_trailer(out, directory);
  out.number(digest_of(out));
}

void* read_checkpoint(function_id constructor, std::string_view bytes,
                      detail::shape_changes* changes,
                      const std::function<void(const std::string&)>& go_back) {
  auto body = body_of(bytes);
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
  if (const auto directory = in.is_version_1 ? "" : cut_trailer(body);
      go_back && !directory.empty())
    go_back(std::string(directory));
  const auto& type = *find_function(constructor);
  if (maker != no_function)
    return type.load(in);
  return in.is_version_1 ? load_whole(type, in) : load_with_shapes(type, body, changes);
}

std::string_view form_of_state(std::string_view checkpoint) {
  auto body = body_of(checkpoint);
  if (detail::reader(body.substr(magic.size())).number<std::uint32_t>() == 1)
    return {};
  cut_trailer(body);
  return cut_trailer(body);
}

opened_state open_stored_state(std::string_view checkpoint) {
  auto body = body_of(checkpoint);
  cut_trailer(body);
  const auto form = cut_trailer(body);
  detail::reader in(body);
  in.take(header);
  return {form, in, body.size() - header};
}

std::vector<detail::stored_shape> shapes_in(std::string_view form) try {
  return codec::decode<std::vector<detail::stored_shape>>(form);
} catch (const codec::malformed&) {
  throw error("the names of its fields are damaged");
}

void checkpoint_policy::constructed(std::uint64_t argument_bytes, std::chrono::nanoseconds took) {
  log_bytes_ += entry_bytes + argument_bytes;
  replay_time_ += took;
}

void checkpoint_policy::called(std::uint64_t argument_bytes, std::chrono::nanoseconds took) {
  constructed(argument_bytes, took);
  call_time_ += (took - call_time_) / 8;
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
  save_time_ = to - from;
  not_before_ = to + 9 * save_time_;
  if (!kept)
    return;
  calls_ = log_bytes_ = 0;
  replay_time_ = {};
}

} // namespace troupe::worker
