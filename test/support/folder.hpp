#pragma once

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <thread>

#include <unistd.h>

namespace test {

inline std::string read_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

/// A temporary folder, removed with all in it.
class folder {
public:
  folder() : path_(std::filesystem::temp_directory_path() / "troupe-test-XXXXXX") {
    if (::mkdtemp(path_.data()) == nullptr)
      throw std::runtime_error("cannot make a temporary folder");
  }
  folder(const folder&) = delete;
  folder& operator=(const folder&) = delete;
  ~folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + '/' + name; }

private:
  std::string path_;
};

/// A count that any process can add to, and that no crash undoes. It also serves as a gate that
/// tasks wait at without giving up their CPU.
struct tally {
  std::string path;

  void add() const { std::ofstream(path, std::ios::app) << '\n'; }

  std::size_t count() const {
    std::error_code missing;
    const auto size = std::filesystem::file_size(path, missing);
    return missing ? 0 : size;
  }

  void wait_for(std::size_t wanted = 1) const {
    while (count() < wanted)
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
};

} // namespace test
