#include "observe/stack.hpp"

#include <algorithm>
#include <sstream>
#include <vector>

#include "core/text.hpp"

namespace troupe::observe {
namespace {

/// Inlined frames have only a bare name, and frames without debug information only a symbol.
struct frame {
  std::string symbol;
  std::string place;

  bool operator==(const frame&) const = default;
  bool has(const char* in_symbol, const char* in_place) const {
    return symbol.find(in_symbol) != std::string::npos || place.find(in_place) != std::string::npos;
  }
  bool is_runtime() const { return has("N6troupe6worker", "libruntime/src/"); }
  bool is_generated() const {
    return has("N6troupe6detail", "troupe/detail/") ||
           place.find("/include/c++/") != std::string::npos;
  }
};

} // namespace

std::string readable_stack(const std::string& frames) {
  std::vector<frame> all;
  std::istringstream lines(frames);
  for (frame each; std::getline(lines, each.symbol, '\t') && std::getline(lines, each.place);)
    all.push_back(each);
  const auto first = std::ranges::find_if_not(all, &frame::is_runtime);
  auto last = std::find_if(first, all.end(), [](auto& each) {
    return each.has("6worker6invoke", "worker/invocation.cpp");
  });
  // A task that was inlined without debug information shows only in the name of its `run`.
  const auto names_task = [](const frame& each) {
    return each.place.empty() && each.symbol.starts_with("_ZN6troupe6detail");
  };
  if (last != all.end() && last - first > 0 &&
      !(names_task(last[-1]) && (last - first == 1 || !last[-2].is_generated())))
    while (last - first > 1 && last[-1].is_generated())
      --last;
  std::string text;
  for (auto each = first; each != last; ++each) {
    text += (text.empty() ? "  at " : "\n  at ") +
            (each->symbol.starts_with("_Z") ? demangle(each->symbol.c_str()) : each->symbol);
    if (!each->place.empty())
      text += " (" + each->place + ')';
    const auto other = std::find_if(each, last, [&](auto& next) { return next != *each; });
    if (const auto times = other - each; times > 2) {
      text += ", " + std::to_string(times) + " times";
      each = other - 1;
    }
  }
  return text;
}

} // namespace troupe::observe
