#include "data/words.hpp"

#include <array>

#include "core/text.hpp"

namespace troupe::data {

std::string to_string(sharding mode) {
  constexpr std::array names{"off", "dynamic", "file", "data", "file_or_data", "hint"};
  const auto number = static_cast<std::size_t>(mode);
  return number < names.size() ? names.at(number) : fmt::format("mode {}", number);
}

void check_definition(std::size_t bytes) {
  if (bytes > limits::definition_bytes)
    refuse(code::invalid_argument,
           "a dataset's definition has {}, over the limit of {}; read large data from files",
           format_size(bytes), format_size(limits::definition_bytes));
}

void check_name(const char* what, std::string_view name) {
  if (name.size() > limits::name_bytes)
    refuse(code::invalid_argument, "{} has {} bytes, over the limit of {}", what, name.size(),
           limits::name_bytes);
}

chunk present_failure() {
  auto made = notice(chunk_kind::failed);
  try {
    throw;
  } catch (const remote_error& problem) {
    made.about.thrown = portable(problem.cause());
  } catch (const failed& problem) {
    made.about.problem = {problem.code(), problem.what()};
  } catch (const std::exception& problem) {
    made.about.problem = {code::internal, clipped(problem.what())};
  }
  return made;
}

} // namespace troupe::data
