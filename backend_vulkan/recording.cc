#include "backend_vulkan/recording.h"

#include <algorithm>
#include <utility>

namespace pumice::vulkan {
namespace {

// What the gate kernel reads and writes.
struct Record {
  VkDispatchIndirectCommand groups{1, 1, 1};
  uint32_t groups_when_open = 1;
};

constexpr uint32_t kLastAlternative = 1u << 30;
constexpr uint32_t kBoolSelector = 1u << 31;
constexpr size_t kMostUpdateBytes = 65536;

// Inside a branch, each dispatch and each inner branch has a record.
size_t direct_records(const Commands& commands) {
  size_t count = 0;
  for (const Command& command : commands) count += !std::holds_alternative<Barrier>(command.step);
  return count;
}

size_t all_records(const Commands& commands) {
  size_t count = 0;
  for (const Command& command : commands) {
    const auto* branch = std::get_if<Branch>(&command.step);
    if (!branch) continue;
    for (const Commands& alternative : branch->alternatives)
      count += direct_records(alternative) + all_records(alternative);
  }
  return count;
}

class Recorder {
 public:
  Recorder(const RecordingContext& context, VkCommandBuffer commands, DeviceAddress table, const Region& memory)
      : context_(context), device_(context.device), commands_(commands), table_(table), memory_(memory) {}

  // `record` is the first of the commands' own records, or nothing outside every branch.
  void append(const Commands& commands, std::optional<size_t> record) {
    for (const Command& command : commands) {
      if (std::holds_alternative<Barrier>(command.step)) {
        add_kernel_barrier();
        continue;
      }
      if (const auto* dispatch = std::get_if<Dispatch>(&command.step)) {
        add(*dispatch, record);
      } else {
        add(std::get<Branch>(command.step), record);
      }
      if (record) ++*record;
    }
  }

  const std::vector<Record>& records() const { return records_; }

 private:
  void add_kernel_barrier() const {
    const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_SHADER_WRITE_BIT,
                                  VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
    device_.vkCmdPipelineBarrier(commands_, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                                 0, 1, &barrier, 0, nullptr, 0, nullptr);
  }

  void prepare(const Pipeline& pipeline, const PushConstants& constants) {
    if (&pipeline != std::exchange(bound_, &pipeline)) {
      device_.vkCmdBindPipeline(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.get());
    }
    device_.vkCmdPushConstants(commands_, context_.layout.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof constants,
                               &constants);
  }

  void add(const Dispatch& dispatch, std::optional<size_t> record) {
    prepare(*static_cast<const Pipeline*>(dispatch.kernel),
            {table_ + dispatch.table_offset, dispatch.first_group, 0, dispatch.launch->parameters});
    if (!record) return device_.vkCmdDispatch(commands_, dispatch.groups, 1, 1);
    records_[*record].groups_when_open = dispatch.groups;
    device_.vkCmdDispatchIndirect(commands_, buffer_of(memory_), memory_.offset + *record * sizeof(Record));
  }

  // Every gate runs before any alternative does, since one may overwrite the selector. An inner branch's own record
  // tells its gates whether it is reached.
  void add(const Branch& branch, std::optional<size_t> own_record) {
    std::vector<size_t> firsts;
    for (uint32_t number = 0; number < branch.alternatives.size(); ++number) {
      const auto count = static_cast<uint32_t>(direct_records(branch.alternatives[number]));
      firsts.push_back(records_.size());
      records_.resize(records_.size() + count);
      if (count == 0) continue;
      const DeviceAddress address = memory_.address() + own_record.value_or(0) * sizeof(Record);
      const uint32_t rule = number | (number + 1 == branch.alternatives.size() ? kLastAlternative : 0) |
                            (branch.selector.bytes == 1 ? kBoolSelector : 0);
      prepare(context_.gate(), {table_ + branch.table_offset,
                                static_cast<uint32_t>(firsts.back() - own_record.value_or(0)),
                                0,
                                {static_cast<uint32_t>(address), static_cast<uint32_t>(address >> 32), count, rule}});
      device_.vkCmdDispatch(commands_, ceil_div(count, kGateGroupSize), 1, 1);
    }
    add_full_barrier(device_, commands_);
    for (size_t number = 0; number < firsts.size(); ++number) append(branch.alternatives[number], firsts[number]);
  }

  const RecordingContext& context_;
  const LogicalDevice& device_;
  VkCommandBuffer commands_;
  DeviceAddress table_;
  Region memory_;  // Of the records.
  const Pipeline* bound_ = nullptr;
  std::vector<Record> records_{1};  // The first is always open, for the outermost branches.
};

}  // namespace

VulkanRecording::VulkanRecording(const RecordingContext& context, const Commands& commands, DeviceAddress table)
    : VulkanRecording(context.queue) {
  const LogicalDevice& device = context.device;
  if (const size_t count = all_records(commands); count > 0) {
    // Records return to the pool only once the device is done with them, so it never has to wait.
    records_ = context.gate_memory.allocate(static_cast<int64_t>((count + 1) * sizeof(Record)), [] {});
  }
  Recorder recorder(context, commands_, table, records_.region());
  recorder.append(commands, std::nullopt);
  PUMICE_VULKAN_CALL(device, vkEndCommandBuffer, commands_);

  if (!records_) return;
  const std::span<const std::byte> bytes = std::as_bytes(std::span(recorder.records()));
  for (size_t start = 0; start < bytes.size(); start += kMostUpdateBytes) {
    device.vkCmdUpdateBuffer(queue_.one_off(), buffer_of(records_.region()), records_.region().offset + start,
                             std::min(kMostUpdateBytes, bytes.size() - start), &bytes[start]);
  }
}

TimedRecording::TimedRecording(const RecordingContext& context, const Commands& timed, DeviceAddress table)
    : VulkanRecording(context.queue), device_(context.device), query_count_(timed.size() + 1), queries_(device_) {
  const VkQueryPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                   .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                   .queryCount = query_count_};
  PUMICE_VULKAN_CALL(device_, vkCreateQueryPool, device_.handle(), &pool, nullptr, queries_.out());
  device_.vkCmdResetQueryPool(commands(), queries_.get(), 0, query_count_);
  Recorder recorder(context, commands(), table, {});
  for (uint32_t query = 0; query < query_count_; ++query) {
    if (query > 0) recorder.append({timed[query - 1], {Barrier{}}}, std::nullopt);
    device_.vkCmdWriteTimestamp(commands(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries_.get(), query);
  }
  PUMICE_VULKAN_CALL(device_, vkEndCommandBuffer, commands());
}

std::vector<double> TimedRecording::durations() const {
  std::vector<uint64_t> ticks(query_count_);
  PUMICE_VULKAN_CALL(device_, vkGetQueryPoolResults, device_.handle(), queries_.get(), 0, query_count_,
                     std::span(ticks).size_bytes(), ticks.data(), sizeof(uint64_t),
                     VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
  const PhysicalDevice& physical = device_.physical();
  std::vector<double> durations;
  for (size_t i = 1; i < ticks.size(); ++i) {
    durations.push_back(
        nanoseconds_between(ticks[i - 1], ticks[i], physical.timestamp_bits(), physical.nanoseconds_per_tick()));
  }
  return durations;
}

// Sign-extending the difference also tells a reading that came out of order from a wrap.
double nanoseconds_between(uint64_t start, uint64_t end, uint32_t bits, double nanoseconds_per_tick) {
  const int64_t ticks = static_cast<int64_t>((end - start) << (64 - bits)) >> (64 - bits);
  return static_cast<double>(std::max<int64_t>(ticks, 0)) * nanoseconds_per_tick;
}

}  // namespace pumice::vulkan
