#include "properties/run/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <string_view>

namespace samebits::harness {

Channel::~Channel() { close(socket_); }

void Channel::stop_sending() const { shutdown(socket_, SHUT_WR); }

void Channel::send(const std::string& line) const {
  const std::string whole = line + '\n';
  for (std::string_view rest = whole; !rest.empty();) {
    const ssize_t sent =
        TEMP_FAILURE_RETRY(::send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL));
    if (sent < 0) return;
    rest.remove_prefix(sent);
  }
}

std::optional<std::string> Channel::receive(Patience patience) {
  const int milliseconds =
      patience ? static_cast<int>(std::min(patience->count() * 1000, 2e9)) : -1;
  size_t end = pending_.find('\n');
  while (end == std::string::npos) {
    pollfd watch = {socket_, POLLIN, 0};
    timed_out_ = TEMP_FAILURE_RETRY(poll(&watch, 1, milliseconds)) == 0;
    if (timed_out_) return std::nullopt;
    std::array<char, 1 << 14> chunk;
    const ssize_t received = TEMP_FAILURE_RETRY(read(socket_, chunk.data(), chunk.size()));
    if (received <= 0) return std::nullopt;
    pending_.append(chunk.data(), received);
    end = pending_.find('\n', pending_.size() - received);
  }
  std::string line = pending_.substr(0, end);
  pending_.erase(0, end + 1);
  return line;
}

}  // namespace samebits::harness
