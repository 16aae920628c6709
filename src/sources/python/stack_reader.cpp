#include "sources/python/stack_reader.hpp"

#include <algorithm>
#include <utility>

namespace gputape::sources::python {
namespace {

constexpr std::uint8_t kOwnedByThread = 0;
constexpr std::uint8_t kOwnedByGenerator = 1;
constexpr std::uint8_t kFirstInternalOwner = 3;  // these mark where C code called Python

// In co_flags: a generator, a coroutine, or both.
constexpr std::uint32_t kSuspendableFlags = 0x20 | 0x80 | 0x200;

}  // namespace

std::optional<std::string> StackReader::thread_at(Address address) {
  const auto& at = runtime_.layout.thread;
  auto thread = memory_.bytes(address, std::max(at.pthread_id, at.kernel_id.value_or(0)) + 8);
  if (!thread || member(*thread, at.interpreter) != interpreter_) return std::nullopt;
  return thread;
}

std::uint64_t StackReader::id_of(std::string_view thread) const {
  const auto& at = runtime_.layout.thread;
  return member(thread, at.kernel_id.value_or(at.pthread_id));
}

std::vector<PythonThreadState> StackReader::threads() {
  const Layout& layout = runtime_.layout;
  const auto pointer = [&](Address address) { return memory_.value<Address>(address).value_or(0); };
  interpreter_ = pointer(runtime_.state + layout.runtime.main_interpreter);
  if (interpreter_ == 0) return {};
  const std::uint64_t main_pthread_id = pointer(runtime_.state + layout.runtime.main_thread);

  std::vector<PythonThreadState> threads;
  std::optional<size_t> main;
  Address newer = 0;
  Address address = pointer(interpreter_ + layout.interpreter.newest_thread);
  for (size_t count = 0; address != 0; ++count) {
    const auto thread = thread_at(address);
    // The link back shows a list that changed meanwhile, and one that goes round.
    if (!thread || member(*thread, layout.thread.newer) != newer || count == kMostReadThreads)
      return {};
    // Until a thread starts it has no id, or before 3.12 that of the thread that made it.
    if (id_of(*thread) != 0) {
      if (member(*thread, layout.thread.pthread_id) == main_pthread_id) main = threads.size();
      threads.push_back({address, id_of(*thread)});
    }
    newer = std::exchange(address, member(*thread, layout.thread.older));
  }
  if (threads.empty()) return {};
  threads[main.value_or(threads.size() - 1)].is_main = true;
  std::reverse(threads.begin(), threads.end());
  const auto first =
      std::find_if(threads.begin(), threads.end(), [](auto& of) { return of.is_main; });
  std::rotate(threads.begin(), first, first + 1);
  return threads;
}

std::optional<Address> StackReader::current_frame(const PythonThreadState& thread) {
  const auto& at = runtime_.layout.thread;
  const auto state = thread_at(thread.address);
  if (!state || id_of(*state) != thread.id) return std::nullopt;
  const Address frame = member(*state, at.frame);
  return at.frame_in_cframe ? memory_.value<Address>(frame + *at.frame_in_cframe) : frame;
}

std::optional<StackReader::RawFrame> StackReader::frame_at(Address address, bool is_innermost,
                                                           Page& page) {
  const auto& at = runtime_.layout.frame;
  const size_t size = std::max(at.position + 8, at.owner.value_or(0) + 1);
  const Address offset = address - page.address;
  const bool is_in_page = offset < page.bytes.size() && size <= page.bytes.size() - offset;
  const auto bytes = is_in_page ? page.bytes.substr(offset, size) : memory_.bytes(address, size);
  if (!bytes) return std::nullopt;
  // 3.14 keeps a tag in the low bits of the reference to the code.
  const RawFrame frame{address, member(*bytes, at.caller), member(*bytes, at.code) & ~Address{3},
                       member(*bytes, at.position),
                       at.owner ? member<std::uint8_t>(*bytes, *at.owner) : kOwnedByThread};
  if (!at.owner) {
    // Up to 3.10 a frame is an object, and a caller that nothing refers to has been freed.
    if (!is_innermost && member(*bytes, 0) == 0) return std::nullopt;
  } else if (!is_in_page && frame.owner == kOwnedByThread) {
    // Its callers lie just below it, so one read brings them, and as they were at one moment.
    page.address = address - address % kSmallestPage;
    page.bytes = memory_.bytes(page.address, address - page.address + size).value_or("");
  }
  return frame;
}

// Nothing else is read meanwhile, to leave the thread the least time to move.
std::optional<std::vector<StackReader::RawFrame>> StackReader::frames_from(Address innermost) {
  std::vector<RawFrame> frames;
  Page page;
  for (Address address = innermost; address != 0 && frames.size() <= 2 * kMostReadFrames;) {
    // A chain that goes round meets the frame halfway along it.
    if (!frames.empty() && frames[frames.size() / 2].address == address) return std::nullopt;
    const auto frame = frame_at(address, frames.empty(), page);
    if (!frame) return std::nullopt;
    frames.push_back(*frame);
    address = frame->caller;
    // From 3.12 every chain ends where C code called Python.
    if (address == 0 && runtime_.minor >= 12 && frame->owner < kFirstInternalOwner)
      return std::nullopt;
  }
  return frames;
}

std::optional<std::int64_t> StackReader::position_in(const Code& code,
                                                     const RawFrame& frame) const {
  if (runtime_.minor <= 10) {
    const auto index = static_cast<std::int32_t>(frame.position);
    if (index < -1) return std::nullopt;
    return runtime_.minor == 9 ? index >> 1 : index;
  }
  const Address start = code.address + runtime_.layout.code.bytecode;
  const std::int64_t position = static_cast<std::int64_t>(frame.position - start) >> 1;
  const auto length = member<std::int32_t>(code.header, runtime_.layout.object.length);
  if (position < -1 || position >= length) return std::nullopt;
  return position;
}

std::optional<Stack> StackReader::stack(const PythonThreadState& thread) {
  const auto& at = runtime_.layout.code;
  const auto innermost = current_frame(thread);
  const auto frames = innermost ? frames_from(*innermost) : std::nullopt;
  if (!frames) return std::nullopt;

  std::vector<Address> addresses;
  addresses.reserve(frames->size());
  for (const RawFrame& raw : *frames) {
    if (raw.owner < kFirstInternalOwner) addresses.push_back(raw.code);
  }
  const std::vector<Code> codes = codes_.codes_at(std::move(addresses));

  Stack stack;
  stack.reserve(std::min(frames->size(), kMostReadFrames));
  for (const RawFrame& raw : *frames) {
    if (stack.size() == kMostReadFrames) break;
    if (raw.owner >= kFirstInternalOwner) continue;
    const auto code = std::partition_point(codes.begin(), codes.end(),
                                           [&](const Code& of) { return of.address < raw.code; });
    if (code == codes.end() || code->address != raw.code) return std::nullopt;
    const auto position = position_in(*code, raw);
    if (!position) return std::nullopt;
    // A generator that has yielded meanwhile has lost its callers.
    const bool can_yield = (member<std::uint32_t>(code->header, at.flags) & kSuspendableFlags) != 0;
    if (raw.caller == 0 && can_yield && current_frame(thread) != innermost) return std::nullopt;
    // Tracebacks also leave out a frame that has not begun, such as the one around an __init__.
    if (at.first_traceable && raw.owner != kOwnedByGenerator &&
        *position < member<std::int32_t>(code->header, *at.first_traceable))
      continue;
    auto frame = stack.empty() ? codes_.innermost_frame(*code, *position)
                               : codes_.outer_frame(*code, *position);
    if (!frame) return std::nullopt;
    stack.push_back(std::move(*frame));
  }
  return stack;
}

}  // namespace gputape::sources::python
