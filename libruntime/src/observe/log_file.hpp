#pragma once

#include <cstdint>
#include <filesystem>

namespace troupe::observe {

/// If `output` appends to `file`, and that has over `most` bytes, moves its end to the same name
/// with ".1", and empties it. It is not renamed, as child processes write to it too.
void rotate(int output, const std::filesystem::path& file, std::uint64_t most);

} // namespace troupe::observe
