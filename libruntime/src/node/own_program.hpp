#pragma once

#include <filesystem>
#include <vector>

#include "core/program_folder.hpp"

namespace troupe::node {

/// The driver's program, as its embedded node starts it. Workers load the libraries from where the
/// driver did, since those may look for other files beside themselves, and check that they are the
/// same. Once a start has failed, they are given the very files that the driver has open.
class own_program {
public:
  /// A folder of links may be made in `scratch`.
  explicit own_program(std::filesystem::path scratch) : scratch_(std::move(scratch)) {}
  own_program(const own_program&) = delete;
  own_program& operator=(const own_program&) = delete;
  ~own_program();

  /// Throws `error`.
  program_files files();
  void start_failed() { distrusted_ = true; }

private:
  void make_links();

  std::filesystem::path scratch_;
  program_files files_{"/proc/self/exe", {}, fingerprint_of_libraries()};
  bool distrusted_ = false;
  std::filesystem::path links_;
  std::vector<descriptor> opened_;
};

} // namespace troupe::node
