#include "properties/format/files.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <fstream>
#include <random>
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
    throw DiskError("cannot write {}: {}", path.string(), std::generic_category().message(errno));
  }
}

void replace_file(const fs::path& path, std::string_view bytes, bool outlasts_the_machine) {
  // Hidden, and with a name of its own, since processes on several machines may share the folder.
  thread_local const auto writer = std::random_device()();
  const fs::path partial = path.parent_path() / fmt::format(".{:08x}.partial", writer);
  const auto open_partial = [&] { return std::fopen(partial.c_str(), "wbe"); };
  std::error_code ignored;  // Opening the file then fails, with the same cause.
  std::FILE* file = open_partial();
  if (file == nullptr) {
    fs::create_directories(path.parent_path(), ignored);
    file = open_partial();
  }
  bool is_whole = file != nullptr &&
                  std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size() &&
                  std::fflush(file) == 0 && (!outlasts_the_machine || fsync(fileno(file)) == 0);
  if (file != nullptr && std::fclose(file) != 0) is_whole = false;
  if (is_whole && std::rename(partial.c_str(), path.c_str()) == 0) return;
  const std::string cause = std::generic_category().message(errno);
  fs::remove(partial, ignored);
  throw DiskError("cannot write {}: {}", path.string(), cause);
}

fs::path resource(const fs::path& name) {
  return fs::read_symlink("/proc/self/exe").parent_path() / name;
}

}  // namespace samebits::harness
