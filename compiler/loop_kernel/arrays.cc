#include "compiler/loop_kernel/arrays.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/codegen/registers.h"
#include "compiler/loop_kernel/step.h"

namespace pumice {
namespace {

using Home = LoopArray::Home;

// For each thread. A CPU spills them to its stack, which is still far faster than a gather.
constexpr size_t kMostEarlyLoadsOnGpu = 64;
constexpr size_t kMostEarlyLoadsOnCpu = 256;

// The index as one expression, where it depends on nothing but the thread.
std::optional<std::string> in_terms_of_thread(const IndexAlgebra& algebra, const Index& index) {
  std::string sum = fmt::format("{}u", static_cast<uint32_t>(index.constant));
  for (const auto& [id, factor] : index.terms) {
    const Atom& atom = algebra.atom(id);
    std::optional<std::string> text = atom.name;
    if (atom.kind != Atom::Kind::kVariable) text = in_terms_of_thread(algebra, atom.argument);
    if (!text || (atom.kind == Atom::Kind::kVariable && atom.name != "thread" && atom.name != "SIMD_LANE"))
      return std::nullopt;
    if (atom.kind == Atom::Kind::kConfined) text = fmt::format("min({}, {}u)", *text, atom.extent - 1);
    if (atom.kind == Atom::Kind::kDigit) text = fmt::format("({}) / {}u % {}u", *text, atom.divisor, atom.extent);
    sum += fmt::format(" + {} * {}u", *text, static_cast<uint32_t>(factor));
  }
  return sum;
}

std::string store_statement(CodeBlock& block, const std::string& address, DType dtype, const Index& offset,
                            const std::string& value) {
  return fmt::format("store{}({}, {}, {});", byte_width(dtype) * 8, address, block.text(offset), to_bits(dtype, value));
}

int64_t bytes_in_shared(const LoopArray& array) {
  return round_up(array.elements * std::max(byte_width(array.dtype), 4), 16);
}

}  // namespace

LoopArray& LoopArrays::at(const Slice& slice, const Shape& shape) {
  LoopArray*& array = by_place_[{slice.allocation, slice.offset, shape.dtype, shape.elements()}];
  if (!array)
    array = &arrays_.emplace_back(LoopArray{slice, shape.dtype, shape.elements(), fmt::format("a{}", arrays_.size())});
  return *array;
}

void LoopArrays::settle(int64_t shared_bytes) {
  std::vector<LoopArray*> wanting_shared;
  for (LoopArray& array : arrays_) {
    if (!array.is_written) continue;
    if (array.suits_registers) {
      array.home = Home::kRegisters;
    } else if (array.is_read && !is_simd()) {  // Only buffers give SIMD lanes a vector load.
      wanting_shared.push_back(&array);
    }
  }
  std::ranges::stable_sort(wanting_shared, {}, &LoopArray::elements);
  for (LoopArray* array : wanting_shared) {
    if (bytes_in_shared(*array) > shared_bytes) continue;
    shared_bytes -= bytes_in_shared(*array);
    array->home = Home::kShared;
  }
  arguments_.clear();
  is_settled_ = true;
}

Index LoopArrays::thread(CodeBlock& block) const {
  return is_simd() ? block.algebra().start_lanes(group_size_, false) : block.algebra().variable("thread", group_size_);
}

Index LoopArrays::turn(CodeBlock& block, int64_t turns) { return block.algebra().common_variable("turn", turns); }

std::optional<int64_t> LoopArrays::own_turn(CodeBlock& block, const LoopArray& array, const Index& offset) const {
  if (array.elements == 1) return 0;
  const int64_t turns = turns_of(array);
  const auto is_at = [&](const Index& turn) {
    return offset == block.algebra().confine(thread(block) + turn * group_size_, array.elements);
  };
  const int64_t guess = offset.constant / group_size_;
  for (int64_t turn : {guess, turns - 1}) {
    if (turn >= 0 && turn < turns && is_at({.constant = turn})) return turn;
  }
  const Index start = offset + thread(block) * -1;
  const bool is_aligned = start.steps_by(group_size_) && start.constant % group_size_ == 0;
  return is_aligned || is_at(turn(block, turns)) ? std::optional(-1) : std::nullopt;
}

std::optional<int64_t> LoopArrays::note_touch(CodeBlock& block, LoopArray& array, const Index& offset, bool writes,
                                              std::optional<Dims> pattern) {
  const std::optional<int64_t> turn = own_turn(block, array, offset);
  (writes ? array.is_written : array.is_read) = true;
  array.suits_registers &= turn.value_or(-1) >= 0 && turns_of(array) <= kMostUnrolledTurnsAlone;
  touches_.push_back({&array, writes, turn ? Dims{} : std::move(pattern)});
  return turn;
}

std::optional<std::string> LoopArrays::load_once(CodeBlock& block, const LoopArray& array, const Index& offset) {
  const std::optional<std::string> place = in_terms_of_thread(block.algebra(), offset);
  if (!place) return std::nullopt;
  const int bytes = byte_width(array.dtype);
  const std::string load = fmt::format("load{}({}, {})", bytes * 8, address(array.slice, Access::kRead), *place);
  const std::string key = array.name + load;
  if (!loaded_once_.contains(key)) {
    const bool on_cpu = device_.family == KernelFamily::kCpu;
    if (loaded_once_.size() >= (on_cpu ? kMostEarlyLoadsOnCpu : kMostEarlyLoadsOnGpu)) return std::nullopt;
    const std::string name = fmt::format("early{}", loaded_once_.size());
    early_loads_ += fmt::format("{0} {1}_bits = {2};\n{3} {1} = {4};\n", words_type(bytes), name, load,
                                register_type(array.dtype), from_bits(array.dtype, name + "_bits"));
    loaded_once_[key] = name;
  }
  return loaded_once_[key];
}

std::string LoopArrays::read(CodeBlock& block, LoopArray& array, const Index& offset) {
  const std::optional<int64_t> turn = note_touch(block, array, offset, false, {});
  const std::string_view type = register_type(array.dtype);
  if (array.home == Home::kRegisters) return block.declare(type, fmt::format("{}_{}", array.name, turn.value()));
  if (array.home == Home::kShared) return block.declare(type, fmt::format("{}[{}]", array.name, block.text(offset)));
  if (is_settled_ && !array.is_written) {
    if (std::optional<std::string> early = load_once(block, array, offset)) return std::move(*early);
  }
  return block.load(address(array.slice, Access::kRead), array.dtype, offset);
}

void LoopArrays::write(CodeBlock& block, LoopArray& array, const Index& offset, const std::string& value,
                       const std::string& condition, const std::optional<Dims>& pattern) {
  const std::optional<int64_t> turn = note_touch(block, array, offset, true, pattern);
  std::string statement;
  switch (array.home) {
    case Home::kRegisters: statement = fmt::format("{}_{} = {};", array.name, turn.value(), value); break;
    case Home::kShared: statement = fmt::format("{}[{}] = {};", array.name, block.text(offset), value); break;
    case Home::kMemory:
      statement = store_statement(block, address(array.slice, Access::kReadWrite), array.dtype, offset, value);
  }
  block.statement(condition.empty() ? statement : fmt::format("if ({}) {}", condition, statement));
}

std::string LoopArrays::move(const LoopArray& array, bool inwards, const std::string& address, int64_t first) {
  CodeBlock block;
  const bool in_registers = array.home == Home::kRegisters;
  for (int64_t k = 0; k < (in_registers ? turns_of(array) : 1); ++k) {
    const Index wanted =
        thread(block) + (in_registers ? Index{.constant = k} : turn(block, turns_of(array))) * group_size_;
    const Index offset = array.elements == 1 ? Index{} : block.algebra().confine(wanted, array.elements);
    const std::string home =
        in_registers ? fmt::format("{}_{}", array.name, k) : fmt::format("{}[{}]", array.name, block.text(offset));
    const std::string is_own = fmt::format("if ({} < {}u) ", block.text(wanted), array.elements);
    if (inwards) {
      const std::string value = block.load(address, array.dtype, offset + first);
      block.statement(fmt::format("{}{} = {};", in_registers ? "" : is_own, home, value));
    } else {
      const std::string value = block.declare(register_type(array.dtype), home);
      block.statement(is_own + store_statement(block, address, array.dtype, offset + first, value));
    }
  }
  return in_registers ? in_braces(block) : counted_loop("turn", turns_of(array), block.finish());
}

std::string LoopArrays::move_state(bool inwards) {
  std::string text;
  for (const LoopArray& array : arrays_) {
    if (!(inwards ? array.is_input : array.is_output) || array.home == Home::kMemory) continue;
    text += move(array, inwards, address(array.slice, Access::kReadWrite), 0);
  }
  return text;
}

std::string LoopArrays::move_all(bool inwards, const std::string& area, int64_t& area_bytes) {
  constexpr int64_t kAlignment = 16;
  std::string text;
  area_bytes = kAlignment;
  for (const LoopArray& array : arrays_) {
    if (array.home == Home::kMemory) continue;
    text += move(array, inwards, area, area_bytes / byte_width(array.dtype));
    area_bytes += round_up(array.slice.bytes, kAlignment);
  }
  return text;
}

std::string LoopArrays::address(const Slice& slice, Access access) {
  auto argument = std::ranges::find(arguments_, slice, &Argument::slice);
  if (argument == arguments_.end()) argument = arguments_.insert(argument, {slice, access});
  if (argument->access != access) argument->access = Access::kReadWrite;
  return fmt::format("b{}", argument - arguments_.begin());
}

std::string LoopArrays::shared_declarations() const {
  std::string text;
  for (const LoopArray& array : arrays_) {
    if (array.home != Home::kShared) continue;
    text += fmt::format("SHARED {} {}[{}];\n", register_type(array.dtype), array.name, array.elements);
  }
  return text;
}

std::string LoopArrays::local_declarations() const {
  std::string text;
  for (size_t k = 0; k < arguments_.size(); ++k) text += fmt::format("Address b{0} = ARGUMENT({0});\n", k);
  for (const LoopArray& array : arrays_) {
    for (int64_t k = 0; array.home == Home::kRegisters && k < turns_of(array); ++k) {
      text += fmt::format("{} {}_{} = {};\n", register_type(array.dtype), array.name, k,
                          scalar_literal(Literal::from_bits(array.dtype, 0)));
    }
  }
  return text + early_loads_;
}

}  // namespace pumice
