#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace samebits::harness {

/// Throws an InputError if the file cannot be read or is longer than `max_bytes`.
std::string read_file(const std::filesystem::path& path, size_t max_bytes);

/// Creates the folders above `path`. Throws an EnvironmentError if it cannot write.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// A file or folder that is installed beside the program.
std::filesystem::path resource(const std::filesystem::path& name);

}  // namespace samebits::harness
