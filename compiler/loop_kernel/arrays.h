// Where a loop kernel keeps each array: in its threads' registers, in shared memory, or in the array's own buffer.
//
// The kernel is written twice. The first time only notes how each array is touched, and then settle() gives the homes.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "compiler/codegen/block.h"
#include "compiler/device_info.h"
#include "compiler/plan.h"

namespace pumice {

// The values of one type and size that take turns in one slice.
struct LoopArray {
  enum class Home : uint8_t { kMemory, kShared, kRegisters };

  Slice slice;
  DType dtype = DType::kF32;
  int64_t elements = 0;
  std::string name;
  Home home = Home::kMemory;
  bool is_input = false, is_output = false;  // It is filled before the kernel; it is needed after it.
  bool is_read = false, is_written = false;
  bool suits_registers = true;  // Thread t touches only elements t + k * group size, and each k is a constant.
};

struct ArrayTouch {
  const LoopArray* array = nullptr;
  bool writes = false;
  std::optional<Dims> pattern;  // Touches of one pattern give each element to the same thread.
  auto operator<=>(const ArrayTouch&) const = default;
};

class LoopArrays {
 public:
  LoopArrays(int group_size, const DeviceInfo& device) : group_size_(group_size), device_(device) {}

  LoopArray& at(const Slice& slice, const Shape& shape);
  const std::deque<LoopArray>& all() const { return arrays_; }
  void settle(int64_t shared_bytes);

  bool is_simd() const { return group_size_ == device_.simd_lanes(); }

  // The kernel's variables `thread`, and `turn` of `turns`.
  Index thread(CodeBlock& block) const;
  static Index turn(CodeBlock& block, int64_t turns);

  // Every thread has its own copy of a scalar, so all must write the same value to it, under the same condition.
  std::string read(CodeBlock& block, LoopArray& array, const Index& offset);
  void write(CodeBlock& block, LoopArray& array, const Index& offset, const std::string& value,
             const std::string& condition, const std::optional<Dims>& pattern = {});
  std::vector<ArrayTouch> take_touches() { return std::exchange(touches_, {}); }

  // Statements that move the state from its buffers to its homes, or back.
  std::string move_state(bool inwards);
  // The same for all that the group holds, and `area`, which has a header of 16 bytes. It grows to fit them.
  std::string move_all(bool inwards, const std::string& area, int64_t& area_bytes);

  std::string address(const Slice& slice, Access access);
  const std::vector<Argument>& arguments() const { return arguments_; }
  std::string shared_declarations() const;
  // The addresses, the registers, and what is loaded once because no round changes it.
  std::string local_declarations() const;

 private:
  // Which of the thread's own elements this is. Negative where only the variable `turn` tells.
  std::optional<int64_t> own_turn(CodeBlock& block, const LoopArray& array, const Index& offset) const;
  std::optional<int64_t> note_touch(CodeBlock& block, LoopArray& array, const Index& offset, bool writes,
                                    std::optional<Dims> pattern);
  std::optional<std::string> load_once(CodeBlock& block, const LoopArray& array, const Index& offset);
  std::string move(const LoopArray& array, bool inwards, const std::string& address, int64_t first);
  int64_t turns_of(const LoopArray& array) const { return ceil_div(array.elements, group_size_); }

  const int group_size_;
  const DeviceInfo& device_;
  bool is_settled_ = false;
  std::deque<LoopArray> arrays_;
  std::map<std::tuple<int, int64_t, DType, int64_t>, LoopArray*> by_place_;
  std::vector<ArrayTouch> touches_;
  std::vector<Argument> arguments_;
  std::map<std::string, std::string> loaded_once_;  // The variable for each expression.
  std::string early_loads_;
};

}  // namespace pumice
