#include "storage/program_rows.hpp"

#include <climits>

#include <fcntl.h>

#include "core/codec.hpp"
#include "core/durable_file.hpp"
#include "core/text.hpp"

namespace troupe::storage {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t piece_bytes = 16 * limits::mib;

} // namespace

program_rows::program_rows(const fs::path& folder, const std::string& program) try {
  const auto add = [&](const fs::path& file) {
    files_.try_emplace(file.lexically_relative(folder),
                       checked(::open(file.c_str(), O_RDONLY | O_CLOEXEC),
                               "cannot read " + printable(file.string()))
                           .get());
  };
  if (fs::is_regular_file(folder / program))
    add(folder / program);
  else
    for (const auto& each : fs::recursive_directory_iterator(folder / program))
      if (each.is_regular_file())
        add(each.path());
} catch (const fs::filesystem_error& problem) {
  throw error(problem.what());
}

void program_rows::read_all(const table::visitor& visit) const {
  for (const auto& [path, file] : files_)
    for (std::size_t piece = 0; piece * piece_bytes <= file.size(); ++piece)
      visit(path + '\0' + std::to_string(piece),
            file.view().substr(piece * piece_bytes, piece_bytes));
}

void write_program_row(const fs::path& folder, std::string_view key, std::string_view bytes) {
  const fs::path name = key.substr(0, key.find('\0'));
  const auto piece = parse_count(key.substr(key.find('\0') + 1), INT_MAX);
  if (!piece || name.is_absolute() || std::ranges::count(name, "..") > 0)
    throw codec::malformed();
  const auto path = folder / name;
  const auto trouble = "cannot write " + printable(path.string());
  // A program that has no libraries still has their folder.
  std::error_code shows_below;
  fs::create_directories(name.has_parent_path() ? folder / *name.begin() / "lib" : folder,
                         shows_below);
  const auto file = checked(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0700), trouble);
  if (!write_at(file.get(), bytes, static_cast<std::uint64_t>(*piece) * piece_bytes))
    throw_errno(trouble);
}

void unpack_program(const fs::path& folder, const std::string& program, const row_source& source) {
  const draft made(folder / "program");
  source([&](auto key, auto bytes) { write_program_row(made.path, key, bytes); });
  sync_tree(made.path);
  std::error_code problem;
  fs::rename(made.path / program, folder / program, problem);
  // Another thread may have been quicker.
  if (std::error_code ignored; problem && !fs::exists(folder / program, ignored))
    throw error("cannot make " + printable((folder / program).string()) + ": " + problem.message());
}

} // namespace troupe::storage
