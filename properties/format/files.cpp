#include "properties/format/files.h"

#include <cerrno>
#include <fstream>
#include <system_error>

#include "properties/errors.h"

namespace samebits::harness {

namespace fs = std::filesystem;

std::string read_file(const fs::path& path, size_t max_bytes) {
  std::error_code error;
  if (fs::is_other(path, error)) throw InputError("{}: not a regular file", path.string());
  const size_t size = fs::file_size(path, error);
  if (error) throw InputError("{}: {}", path.string(), error.message());
  if (size > max_bytes) {
    throw InputError("{}: the file has {} bytes; allowed: at most {}", path.string(), size,
                     max_bytes);
  }
  std::string bytes(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    throw InputError("{}: {}", path.string(), std::generic_category().message(errno));
  }
  return bytes;
}

void write_file(const fs::path& path, std::string_view bytes) {
  std::error_code ignored;  // Opening the file then fails, with the same cause.
  fs::create_directories(path.parent_path(), ignored);
  if (!(std::ofstream(path, std::ios::binary) << bytes).flush()) {
    throw EnvironmentError("cannot write {}: {}", path.string(),
                           std::generic_category().message(errno));
  }
}

fs::path resource(const fs::path& name) {
  return fs::read_symlink("/proc/self/exe").parent_path() / name;
}

}  // namespace samebits::harness
