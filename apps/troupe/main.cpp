#include <cctype>
#include <cstdio>
#include <exception>
#include <string>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include <troupe/errors.hpp>

#include "command_line.hpp"
#include "config/variables.hpp"
#include "core/descriptor.hpp"
#include "core/text.hpp"
#include "net/tcp.hpp"
#include "output.hpp"

namespace {

using namespace troupe;

constexpr int usage_status = 2;

/// Takes the operands out of a verb's words, as the parser would read some, such as "[a,b]", as
/// syntax of its own. With `to_end`, all that follows the first is one too.
std::vector<std::string> take_operands(const CLI::App& verb, std::vector<std::string>& words,
                                       bool to_end) {
  std::vector<std::string> options{words.front()};
  std::vector<std::string> operands;
  bool only_operands = false;
  for (auto word = words.begin() + 1; word != words.end(); ++word) {
    if (only_operands || word->size() < 2 || word->front() != '-' ||
        std::isdigit(static_cast<unsigned char>(word->at(1))) != 0) {
      operands.push_back(*word);
      only_operands = only_operands || to_end;
    } else if (*word == "--") {
      only_operands = true;
    } else {
      // mpirun takes its long options with one dash too.
      options.push_back(verb.get_option_no_throw('-' + *word) != nullptr ? '-' + *word : *word);
      const auto* known = verb.get_option_no_throw(options.back());
      if (known != nullptr && known->get_items_expected_max() > 0 && word + 1 != words.end())
        options.push_back(*++word);
    }
  }
  words = std::move(options);
  return operands;
}

void require_verb(CLI::App& app, const std::string& word) {
  std::vector<std::string_view> names;
  for (const auto* each : app.get_subcommands({}))
    names.emplace_back(each->get_name());
  if (std::find(names.begin(), names.end(), word) != names.end())
    return;
  const auto meant = nearest(word, names);
  throw CLI::ValidationError("unknown verb " + quoted_text(word) +
                             (meant ? " (did you mean " + quoted_text(*meant) + "?)" : ""));
}

int run(int argc, char** argv) {
  CLI::App app("Runs and inspects Troupe clusters.", "troupe");
  app.set_version_flag("--version", std::string("troupe ") + net::release());
  app.require_subcommand(0, 1);
  cli::typed given;
  add_verbs(app, given);
  std::vector<std::string> words(argv + 1, argv + argc);
  if (!words.empty() && words[0] == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  if (!words.empty() && words[0] == "version")
    words[0] = "--version";
  for (const auto& each : config::misspelt_variables())
    fmt::print(stderr, "troupe: {}\n", each);
  std::string command = "troupe";
  const auto misused = [&](const std::exception& problem) {
    fmt::print(stderr, "troupe: {}; see `{} --help`\n", printable(problem.what()), command);
    return usage_status;
  };
  try {
    if (!words.empty() && !words[0].starts_with('-')) {
      require_verb(app, words[0]);
      command += ' ' + words[0];
      const bool takes_command = words[0] == "launch" || words[0] == "submit";
      if (takes_command || words[0] == "kv" || words[0] == "barrier" || words[0] == "entities")
        given.operands = take_operands(*app.get_subcommand(words[0]), words, takes_command);
    }
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& problem) {
    return misused(problem);
  } catch (const cli::usage_error& problem) {
    return misused(problem);
  }
  if (!app.get_subcommands().empty())
    return given.status;
  fmt::print(stderr, "{}", app.help());
  return usage_status;
}

} // namespace

int main(int argc, char** argv) {
  fill_standard_streams();
  try {
    const int status = run(argc, argv);
    cli::flush_output();
    return status;
  } catch (const std::exception& problem) {
    std::fprintf(stderr, "troupe: %s\n", printable(problem.what()).c_str());
    return 1;
  }
}
