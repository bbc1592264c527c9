#include "sim/trace.hpp"

#include <map>

#include <fmt/core.h>

#include "core/text.hpp"
#include "protocol/data.hpp"

namespace sim {
namespace {

using namespace troupe;
using namespace protocol;

std::map<object_id, int> labels;

template <class T> std::string shown(const T& field);

std::string shown(const object_id& id) {
  const auto found = labels.find(id);
  return id == object_id{}       ? "-"
         : found != labels.end() ? fmt::format("#{}", found->second)
                                 : fmt::format("{:04x}.{:02x}", id.high & 0xffffU, id.low & 0xffU);
}

std::string shown(const std::string& text) {
  return printable(text) == text && text.size() < 300 &&
                 text.find_first_of("\x80\xff") == std::string::npos
             ? quoted_text(text)
             : fmt::format("<{} bytes>", text.size());
}

template <class Enum> std::string word(Enum which, std::initializer_list<const char*> words) {
  const auto place = static_cast<std::size_t>(which);
  return place < words.size() ? words.begin()[place] : std::to_string(place);
}

std::string shown(const task_kind& kind) {
  return word(kind,
              {"task", "construct", "call", "stop", "supervise", "resume", "detach", "allocate"});
}
std::string shown(const blame& verdict) {
  return word(verdict, {"bystander", "suspect", "culprit"});
}
std::string shown(const route& by) { return word(by, {"local", "any", "held", "tracker"}); }
std::string shown(const command& what) { return word(what, {"start", "halt", "end", "drain"}); }
std::string shown(const exit_kind& how) {
  return word(how, {"interrupted", "returned", "failed", "obeyed", "suspended"});
}

std::string shown(const ending& how) {
  return word(how, {"stopped", "exited", "retired", "crashed", "node_lost", "failed",
                    "unrestorable", "unable", "hindered"});
}

std::string shown(const failure& cause) {
  return cause.text.empty() ? "-" : '"' + headline(cause) + '"';
}
std::string shown(const resources& all) { return '(' + describe(all) + ')'; }

std::string shown(const value& contents) {
  if (contents.kind == value_kind::failed)
    return shown(failure_in(contents));
  return (contents.kind == value_kind::stored ? "stored" : "small") +
         (contents.contains.empty() ? "" : shown(contents.contains));
}

std::string shown(const task_spec& spec) {
  auto text = shown(spec.kind) + ' ' + shown(spec.id);
  if (spec.actor != actor_id{})
    text += " to " + shown(spec.actor);
  if (spec.step != 0)
    text += fmt::format(" (step {} of {})", spec.step, shown(spec.parent));
  if (!spec.inputs.empty())
    text += " awaits " + shown(spec.inputs);
  if (!spec.contains.empty())
    text += " holds " + shown(spec.contains);
  return text;
}

template <class T> std::string shown(const T& field) {
  std::string text;
  const auto add = [&](const auto& part) { text += (text.empty() ? "" : " ") + shown(part); };
  if constexpr (std::is_same_v<T, bool>) {
    return field ? "yes" : "no";
  } else if constexpr (codec::integer<T>) {
    // Digests and addresses matter only for whether they are equal.
    const auto number = static_cast<std::uint64_t>(field);
    return number >> 32U != 0 ? fmt::format("~{:04x}", (number ^ number >> 16U) & 0xffffU)
                              : std::to_string(number);
  } else if constexpr (requires { *field; }) {
    return field ? shown(*field) : "-";
  } else if constexpr (requires { field.second; }) {
    return shown(field.first) + '=' + shown(field.second);
  } else if constexpr (requires { field.begin(); }) {
    for (const auto& each : field)
      add(each);
    return '[' + text + ']';
  } else {
    boost::pfr::for_each_field(field, add);
    return '{' + text + '}';
  }
}

} // namespace

void label(object_id id, int number) { labels[id] = number; }

std::string name_of(object_id id) { return shown(id); }

template <class Channel> std::vector<std::string> lines_of(const batch<Channel>& message) {
  std::vector<std::string> lines;
  Channel::read(message.records, [&](const auto& record) {
    const auto type = demangle(typeid(record).name());
    lines.push_back(type.substr(type.rfind(':') + 1, type.find('>') - type.rfind(':') - 1) + ' ' +
                    shown(record));
  });
  return lines;
}

template std::vector<std::string> lines_of(const batch<from_client>&);
template std::vector<std::string> lines_of(const batch<to_client>&);
template std::vector<std::string> lines_of(const batch<to_tracker>&);
template std::vector<std::string> lines_of(const batch<from_tracker>&);
template std::vector<std::string> lines_of(const batch<to_head>&);
template std::vector<std::string> lines_of(const batch<from_head>&);
template std::vector<std::string> lines_of(const batch<to_registry>&);
template std::vector<std::string> lines_of(const batch<to_owner>&);
template std::vector<std::string> lines_of(const batch<to_supervisors>&);
template std::vector<std::string> lines_of(const batch<co::to_service>&);
template std::vector<std::string> lines_of(const batch<co::from_service>&);
template std::vector<std::string> lines_of(const batch<ds::to_dispatcher>&);

} // namespace sim
