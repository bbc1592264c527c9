#include "protocol/task.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include "core/codec.hpp"
#include "core/text.hpp"

namespace troupe::protocol {
namespace {

std::string name_of(const task_spec& spec) {
  if (spec.kind != task_kind::builtin)
    return settings_of(spec).name;
  switch (spec.terms->does) {
  case builtin::timer:
    return "a timer";
  case builtin::monitor:
    return "a monitor";
  case builtin::promise:
  case builtin::fulfil:
  case builtin::reject:
    return "a promise";
  case builtin::unwrap:
    return "a later reply";
  case builtin::forward:
    return "a ref with a deadline";
  case builtin::read:
    return spec.inputs.empty() ? "a channel" : "a stream";
  case builtin::open_stream:
  case builtin::room:
    return "a stream";
  default:
    return "a channel";
  }
}

} // namespace

std::string subject_of(task_kind kind, function_id function, const std::string& name) {
  auto shown = name.empty() ? function_name(function) : printable(name);
  if (kind == task_kind::supervise)
    return shown.empty() ? "a supervisor" : "supervisor " + shown;
  if (kind == task_kind::allocate)
    return shown.empty() ? "an allocation" : shown;
  if (shown.empty() || kind == task_kind::builtin)
    return shown;
  return (kind == task_kind::function ? "task "
          : kind == task_kind::call   ? "method "
                                      : "actor ") +
         shown;
}

const task_settings& settings_of(const task_spec& spec) {
  static const auto* const plain = new task_settings;
  return spec.settings ? *spec.settings : *plain;
}

failure failure_of(const task_spec& spec, failure_kind kind, std::string text) {
  return {.kind = kind,
          .text = std::move(text),
          .subject = spec.kind,
          .function = spec.function,
          .name = name_of(spec)};
}

failure caused_by(const failure& earlier, failure cause) {
  cause.node = earlier.node;
  cause.signal = earlier.signal;
  cause.stack = earlier.stack;
  return cause;
}

failure portable(failure cause) {
  if (cause.name.empty())
    cause.name = function_name(cause.function);
  cause.function = no_function;
  return cause;
}

std::string subject_of(const task_spec& spec) {
  return spec.kind == task_kind::stop ? "the stop of an actor"
                                      : subject_of(spec.kind, spec.function, name_of(spec));
}

std::string describe(const failure& cause) {
  auto text = subject_of(cause.subject, cause.function, cause.name);
  if (!text.empty())
    text += ' ';
  if (cause.kind == failure_kind::task_failed)
    text += fmt::format("threw {} on node {}: ", cause.exception_type, cause.node);
  text += cause.text;
  if (!cause.stack.empty())
    text += '\n' + cause.stack;
  return text;
}

std::string headline(failure cause) {
  cause.stack.clear();
  return describe(cause);
}

value_ptr failed_value(const failure& cause) {
  auto bytes = codec::encode(cause);
  // The head stores these bytes, which end before the last fields if those are empty.
  if (cause.item == 0)
    bytes.resize(bytes.size() - (cause.exception.empty() ? 2 : 1));
  return std::make_shared<value>(value{.kind = value_kind::failed, .bytes = std::move(bytes)});
}

std::uint64_t digest_of(const task_spec& spec) {
  auto seed = XXH3_64bits_withSeed(spec.inputs.data(), spec.inputs.size() * sizeof(object_id),
                                   static_cast<std::uint64_t>(spec.function) ^ spec.actor.low);
  // A delay may come from the clock, and an error names its node. The first run's stand.
  if (const auto* terms = spec.terms.get()) {
    seed ^= digest_of(codec::encode(
        task_terms{.does = terms->does, .target = terms->target, .position = terms->position}));
    if (terms->does == builtin::reject)
      return seed;
  }
  return XXH3_64bits_withSeed(spec.arguments.data(), spec.arguments.size(), seed);
}

std::uint64_t extend_digest(std::uint64_t earlier, std::string_view element) {
  return XXH3_64bits_withSeed(element.data(), element.size(), earlier);
}

std::uint64_t digest_of(std::string_view bytes) {
  return XXH3_64bits(bytes.data(), bytes.size()) | 1U;
}

std::uint64_t digest_of(const value& result) {
  return result.kind == value_kind::stored ? result.digest : digest_of(result.bytes);
}

failure failure_in(const value& failed) {
  return codec::decode<failure>(failed.bytes + std::string(2, '\0'));
}

} // namespace troupe::protocol
