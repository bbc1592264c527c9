// libFuzzer's way in. FUZZ_TARGET names the target, whose samples are added to the corpus.
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "fuzz/targets.hpp"

namespace {

const fuzz::target* chosen = nullptr;

} // namespace

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  const char* name = std::getenv("FUZZ_TARGET");
  for (const auto* each : fuzz::all)
    if (name != nullptr && std::string_view(name) == each->name)
      chosen = each;
  if (chosen == nullptr) {
    std::cerr << "set FUZZ_TARGET to records, values, config or text\n";
    std::exit(2);
  }
  if (const std::filesystem::path corpus = (*arguments)[*count - 1]; is_directory(corpus)) {
    int number = 0;
    for (const auto& sample : chosen->samples())
      std::ofstream(corpus / ("sample-" + std::to_string(++number))) << sample;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  chosen->check({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
