#include "protocol/task.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include "core/codec.hpp"
#include "core/text.hpp"

namespace troupe::protocol {

std::string subject_of(task_kind kind, function_id function, const std::string& name) {
  const auto shown = name.empty() ? function_name(function) : printable(name);
  if (kind == task_kind::supervise)
    return shown.empty() ? "a supervisor" : "supervisor " + shown;
  if (kind == task_kind::allocate)
    return shown.empty() ? "an allocation" : shown;
  if (shown.empty())
    return {};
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
          .name = settings_of(spec).name};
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
  return spec.kind == task_kind::stop
             ? "the stop of an actor"
             : subject_of(spec.kind, spec.function, settings_of(spec).name);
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
  const auto seed =
      XXH3_64bits_withSeed(spec.inputs.data(), spec.inputs.size() * sizeof(object_id),
                           static_cast<std::uint64_t>(spec.function) ^ spec.actor.low);
  return XXH3_64bits_withSeed(spec.arguments.data(), spec.arguments.size(), seed);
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
