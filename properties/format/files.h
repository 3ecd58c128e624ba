#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace samebits::harness {

/// Throws an InputError if the file cannot be read or is longer than `max_bytes`.
std::string read_file(const std::filesystem::path& path, size_t max_bytes);

/// Creates the folders above `path`. Throws a DiskError if it cannot write.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Like `write_file`, but a reader finds the old file or the whole new one, whatever happens.
/// Unless it `outlasts_the_machine`, that does not hold across a power cut.
void replace_file(const std::filesystem::path& path, std::string_view bytes,
                  bool outlasts_the_machine = true);

/// A file or folder that is installed beside the program.
std::filesystem::path resource(const std::filesystem::path& name);

}  // namespace samebits::harness
